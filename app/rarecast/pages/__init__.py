"""HTML: the model report, and the templates that the console shares with it."""
