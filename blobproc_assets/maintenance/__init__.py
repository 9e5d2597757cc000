"""Operator actions: retry, rerun, trial, rollback, verify and adopt."""
