"""The HTTP receiver. It never imports Dagster, and uploads depend only on the spool."""
