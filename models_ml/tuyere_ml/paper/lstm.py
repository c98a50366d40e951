"""The vanadium paper's LSTM (Table 7). It needs PyTorch, which the `lstm` extra installs."""

from copy import deepcopy
from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.preprocessing import StandardScaler
from torch.nn.functional import mse_loss

from tuyere_ml.forecasting.history import History
from tuyere_ml.paper.features.lags import apply_lags

SEQUENCE_HOURS = 4


def build_sequences(history: History, X: np.ndarray) -> np.ndarray:
    """Return shape (n_hours, SEQUENCE_HOURS, n_features), with the oldest step first."""
    steps = [
        apply_lags(history, X, np.full(X.shape[1], back))
        for back in reversed(range(SEQUENCE_HOURS))
    ]
    return np.stack(steps, axis=1)


class Network(torch.nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(features, 64, num_layers=2, dropout=0.1, batch_first=True)
        self.output = torch.nn.Linear(64, 1)

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        return self.output(self.lstm(steps)[0][:, -1])[:, 0]


class LSTM(RegressorMixin, BaseEstimator):
    """Two layers of 64 cells on the output of `build_sequences`.

    The paper gives no epoch count, so training stops `early_stopping_rounds` epochs after the
    lowest error on the last tenth of the rows.
    """

    def __init__(self, epochs: int = 60, early_stopping_rounds: int = 5) -> None:
        self.epochs = epochs
        self.early_stopping_rounds = early_stopping_rounds

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.scaler_ = StandardScaler().fit(X[:, -1])
        self.mean_, self.scale_ = y.mean(), y.std() or 1
        inputs, labels = self._to_tensor(X), torch.tensor((y - self.mean_) / self.scale_).float()
        split = len(y) * 9 // 10
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            network = Network(X.shape[2])
            optimiser = torch.optim.Adam(network.parameters(), lr=0.001)
            errors: list[float] = []
            for epoch in range(self.epochs):
                network.train()
                for batch in torch.randperm(split).split(80):
                    optimiser.zero_grad()
                    mse_loss(network(inputs[batch]), labels[batch]).backward()
                    optimiser.step()
                with torch.no_grad():
                    errors.append(mse_loss(network.eval()(inputs[split:]), labels[split:]).item())
                if np.argmin(errors) == epoch:
                    self.network_ = deepcopy(network)
                elif epoch - np.argmin(errors) >= self.early_stopping_rounds:
                    break
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return self.network_(self._to_tensor(X)).double().numpy() * self.scale_ + self.mean_

    def _to_tensor(self, X: np.ndarray) -> torch.Tensor:
        return torch.tensor((X - self.scaler_.mean_) / self.scaler_.scale_).float()
