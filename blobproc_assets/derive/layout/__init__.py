"""Converts MuPDF's structured text to blocks of styled lines."""
