"""What describes a document to a reader: its bibliographic record and its file name."""
