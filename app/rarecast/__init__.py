"""The rarecast service."""
