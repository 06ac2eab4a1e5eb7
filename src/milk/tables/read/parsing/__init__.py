"""From a whole column of text to floats: judging its kind, settling its notation, and reading it fast."""
