"""Clustering a table: the search, the model that can be saved, and the report."""
