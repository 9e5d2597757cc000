"""Bytes to derivatives. The entry point is `document.derive_assets`.

Importing this package, `request`, `producers` or `tesseract` does not load PyMuPDF.
"""
