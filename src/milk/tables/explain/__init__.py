"""Understanding a model of a table from its answers alone, so that it works for any learner."""
