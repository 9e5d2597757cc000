"""Bibliographic records and the full-text index over them."""
