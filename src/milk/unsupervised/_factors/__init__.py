"""The solvers of non-negative matrix factorisation."""
