"""Weighted C4.5, alone or after boundary sampling."""
