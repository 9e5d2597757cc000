"""Byte streams, seekable local, HTTP and S3 files, and the HTTP client."""
