"""Kernel ridge regression, as a Gaussian process whose kernel is learnt from the data."""
