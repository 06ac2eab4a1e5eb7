"""Scaling columns and splitting rows."""
