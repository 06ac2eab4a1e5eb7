"""The solvers of the linear models."""
