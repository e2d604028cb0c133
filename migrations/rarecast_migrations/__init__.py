"""Alembic migrations for the rarecast database."""
