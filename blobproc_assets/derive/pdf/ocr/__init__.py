"""OCR of the pages of a PDF. The entry point is `document.PdfOcr`."""
