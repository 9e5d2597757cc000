"""Submits each weblink once to a crawl API, at a limited rate, and records the outcome."""
