"""Parsers for WARC and ARC records and their payloads. Independent of the spool and the catalog."""
