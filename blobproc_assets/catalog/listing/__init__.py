"""The query behind `list`, and its index."""
