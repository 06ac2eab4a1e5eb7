"""Searching a grid of settings."""
