"""Health checks, diagnostics and status reports."""
