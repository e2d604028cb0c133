"""Records and files as `Rows`, by the schema that training fixed."""
