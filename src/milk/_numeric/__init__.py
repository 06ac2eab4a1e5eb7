"""Column statistics, distances and linear algebra."""
