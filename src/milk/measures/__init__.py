"""Scores, curves and cross-validation."""

from milk.measures import nfoldcrossvalidation

__all__ = [
    "nfoldcrossvalidation",
]
