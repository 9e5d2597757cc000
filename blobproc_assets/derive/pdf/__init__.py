"""PDF parsing with MuPDF. The entry points are `file.PdfFile` and `reader.PdfReader`."""
