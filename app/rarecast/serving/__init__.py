"""Loaded models, and scoring with them."""
