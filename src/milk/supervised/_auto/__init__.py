"""The automatic model: boosted trees, kernel ridge and an additive model, blended by their held-out losses."""
