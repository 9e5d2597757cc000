"""Bulk import: a source is split into parts, each part yields events, and `ImportJob` records them."""
