"""What every learner shares: inputs, targets, folds, metrics, and the bases of learners and models."""
