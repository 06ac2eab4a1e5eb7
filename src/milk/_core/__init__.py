"""What every algorithm shares: inputs, labels, randomness, folds, threads, and the learner and model bases."""
