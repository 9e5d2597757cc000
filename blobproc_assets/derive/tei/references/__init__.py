"""Finds the reference list and parses each reference into fields."""
