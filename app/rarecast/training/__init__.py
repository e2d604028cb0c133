"""Training jobs, from their submission to a new version."""
