"""From typed columns to a model and its predictions."""
