"""Choosing constructed features, for each fit on that fit's own rows."""
