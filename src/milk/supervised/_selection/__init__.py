"""Stepwise discriminant analysis."""
