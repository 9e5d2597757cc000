"""OCR of page images with Tesseract. The entry point is `reader.OcrReader`."""
