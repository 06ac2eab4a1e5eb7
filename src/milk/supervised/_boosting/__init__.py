"""Gradient-boosted trees, grown on histograms. Start reading at `booster`."""
