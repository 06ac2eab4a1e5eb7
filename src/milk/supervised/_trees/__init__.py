"""Growing and applying classification trees."""
