"""Matrix products and eigenvectors."""
