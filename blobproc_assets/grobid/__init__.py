"""GROBID client: a pool of hosts that converts PDFs to validated TEI."""
