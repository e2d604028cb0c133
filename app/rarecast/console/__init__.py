"""The console: pages on the same functions as the API."""
