"""Models, their versions, aliases and files."""
