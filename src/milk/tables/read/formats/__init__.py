"""From each format of file, and each library of frames, to sheets of cells."""
