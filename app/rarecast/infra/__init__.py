"""Settings, the database, file storage, logging and processes."""
