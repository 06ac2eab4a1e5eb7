"""How k-means is seeded and run."""
