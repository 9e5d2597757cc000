"""Corrections to a PDF's fonts, applied before MuPDF extracts the text that uses them."""
