"""The catalog: the authoritative record of every document, on SQLite or PostgreSQL."""
