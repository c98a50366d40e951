"""The AHP-EWM-TOPSIS score.

Equation and table numbers are those of "Evaluation and Prediction Models for Blast Furnace
Operating Status Based on Big Data Mining".
"""

from tuyere_ml.scoring.fitting import fit_score
from tuyere_ml.scoring.grades import GRADES, assign_grades, compare_grades
from tuyere_ml.scoring.indexes import RuleError
from tuyere_ml.scoring.model import ScoreModel
from tuyere_ml.scoring.weights import combine_weights

__all__ = [
    "GRADES",
    "RuleError",
    "ScoreModel",
    "assign_grades",
    "combine_weights",
    "compare_grades",
    "fit_score",
]
