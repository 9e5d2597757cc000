"""Exports of the archive as data sets: Parquet, JSON Lines and giashard."""
