"""Searches every byte under a directory, including the content of compressed files."""

import base64
import gzip
import sqlite3
import subprocess
from compression import zstd
from contextlib import closing

from pyarrow import parquet


def find_files_containing(directory, *texts):
    """Return the relative path of each file that contains any of `texts`, ignoring case."""
    needles = [text.lower().encode() for text in texts]
    contents = ((path, _read_content(path).lower()) for path in directory.rglob("*") if path.is_file())
    return sorted(
        str(path.relative_to(directory))
        for path, content in contents
        if any(needle in content for needle in needles)
    )


def _read_content(path):
    if path.suffix in (".db", ".db-shm"):
        # Closing a descriptor of a SQLite file would release this process's locks on it.
        raw_bytes = subprocess.check_output(["cat", path])
        return raw_bytes + (_read_cdx_blocks(path) if path.name == "catalog.db" else b"")
    match path.suffix:
        case ".gz" if path.name == "plain_text.gz":
            return b"\n".join(map(base64.b64decode, gzip.decompress(path.read_bytes()).splitlines()))
        case ".gz":
            return gzip.decompress(path.read_bytes())
        case ".zst":
            return zstd.decompress(path.read_bytes())
        case ".parquet":
            return repr(parquet.read_table(path).to_pylist()).encode()
    return path.read_bytes()


def _read_cdx_blocks(path):
    with closing(sqlite3.connect(path)) as connection:
        return b"".join(
            zstd.decompress(data) for (data,) in connection.execute("SELECT data FROM cdx_blocks")
        )
