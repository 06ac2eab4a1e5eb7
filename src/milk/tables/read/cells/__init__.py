"""What one cell means, in plain Python: the rules by which both whole columns and single rows are read."""
