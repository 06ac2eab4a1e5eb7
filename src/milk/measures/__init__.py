"""Scores, curves and cross-validation."""
