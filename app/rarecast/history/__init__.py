"""The memory of each card or patient, which history features are worked out from."""
