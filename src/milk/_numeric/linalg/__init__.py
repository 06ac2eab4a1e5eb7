"""Matrix products and principal axes."""
