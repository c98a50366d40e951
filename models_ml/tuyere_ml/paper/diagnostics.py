"""Diagnostic tables of a fitted `FeatureSelection`."""

import numpy as np
import polars as pl

from tuyere_ml.paper.features.selection import FeatureSelection


def build_diagnostics(selection: FeatureSelection) -> dict[str, pl.DataFrame]:
    acf, screening, elimination = selection.acf_, selection.screening_, selection.elimination_
    components = [
        {
            "block": block,
            "component": number,
            "eigenvalue": eigenvalue,
            "cumulative_share": pca.eigenvalues_[:number].sum() / pca.eigenvalues_.sum(),
            "kept": number <= pca.loadings_.shape[1],
        }
        for block, (_, pca) in selection.blocks_.items()
        for number, eigenvalue in enumerate(pca.eigenvalues_, 1)
    ]
    tables = {
        "autocorrelation": pl.DataFrame({"lag_h": np.arange(len(acf)) + 1, "acf": acf}),
        "components": pl.DataFrame(components),
        "screening": pl.DataFrame(
            {
                "feature": selection.names_,
                "lag_h": selection.lags_,
                "spearman": screening.spearman_,
                "mic": screening.mic_,
                "screened": selection.screened_,
                "selected": selection.selected_,
            }
        ),
        "elimination": pl.DataFrame(
            {
                "features": elimination.feature_counts_,
                "cv_score": elimination.scores_,
                "chosen": np.equal(elimination.feature_counts_, elimination.support_.sum()),
            }
        ),
    }
    return {name: table.fill_nan(None) for name, table in tables.items()}
