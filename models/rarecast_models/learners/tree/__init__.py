"""The decision tree under C4.5 and BABoost."""
