"""Clustering and decomposition."""
