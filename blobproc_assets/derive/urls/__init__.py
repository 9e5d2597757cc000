"""Finds URLs in extracted text, including URLs that wrap across lines and pages."""
