"""Files, in any format and dialect, as batches of cells."""
