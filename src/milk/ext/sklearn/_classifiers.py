"""Where pickles made by version 1.0 look for these estimators."""

from milk.ext.sklearn._forests import RandomForestClassifier
from milk.ext.sklearn._neighbours import KNeighborsClassifier
from milk.ext.sklearn._wrappers import Classifier

__all__ = ["Classifier", "KNeighborsClassifier", "RandomForestClassifier"]
