"""What milk finds in a table, and how it is shown."""
