"""From a file or a frame to columns that a learner can take, and from new rows to the same columns."""
