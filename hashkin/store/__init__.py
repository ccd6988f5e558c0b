"""The database, which is the truth. All SQL lives here, and runs on SQLite and PostgreSQL alike."""
