"""From `Rows` to the matrix that a method learns from and scores."""
