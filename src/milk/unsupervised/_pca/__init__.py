"""The linear algebra behind PCA and multi-dimensional scaling."""
