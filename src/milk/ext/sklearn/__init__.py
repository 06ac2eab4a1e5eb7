"""milk's learners as scikit-learn estimators, and scikit-learn's estimators as learners.

The estimators take the main parameters of their namesakes. A value that milk cannot honour is an error.
"""

from milk.ext import _extra

with _extra("sklearn"):
    from milk.ext.sklearn._boosting import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from milk.ext.sklearn._forests import RandomForestClassifier, RandomForestRegressor
    from milk.ext.sklearn._kmeans import KMeans
    from milk.ext.sklearn._lasso import Lasso
    from milk.ext.sklearn._learner import as_learner
    from milk.ext.sklearn._neighbours import KNeighborsClassifier, KNeighborsRegressor
    from milk.ext.sklearn._svc import SVC
    from milk.ext.sklearn._wrappers import Classifier, Regressor

__all__ = [
    "SVC",
    "Classifier",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "KMeans",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "Lasso",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "Regressor",
    "as_learner",
]
