"""The WARC files inside a WACZ, or inside the WACZ files of a multi-WACZ.

Their locations are `FILE#archive/NAME` and `FILE#./INNER.wacz#archive/NAME`.
"""

import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO, cast

from blobproc_assets.streams.byte_stream import ByteStream, MalformedData
from blobproc_assets.streams.ranged_file import FileUnreadable, RangedFile

_WARC_MEMBER = re.compile(r"archive/.+\.w?arc(?:\.gz|\.zst)?", re.DOTALL)
# The `./` distinguishes a nested WACZ from a file whose name contains `#`.
_MEMBER_LOCATION = re.compile(rf"(.+?)(?:#\./(.+\.wacz))?#({_WARC_MEMBER.pattern})", re.DOTALL)
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    KeyError,
    struct.error,
    MalformedData,
)


def is_wacz(head: bytes) -> bool:
    """Detect a WACZ or multi-WACZ from the name of its first ZIP member."""
    name = head[30 : 30 + int.from_bytes(head[26:28], "little")]
    return head.startswith(b"PK\x03\x04") and (
        name.startswith((b"archive/", b"indexes/", b"pages/")) or name.endswith(b".wacz")
    )


def split_location(location: str) -> tuple[str, list[str]]:
    """Return the location of the outermost file, and the names of the nested members, if any."""
    if not (match := _MEMBER_LOCATION.fullmatch(location)):
        return location, []
    return match[1], list(filter(None, match.groups()[1:]))


@contextmanager
def open_members(file: IO[bytes], names: Sequence[str]) -> Iterator[IO[bytes]]:
    """Open each of `names` inside the previous one, starting from the ZIP `file`, and yield the last."""
    with _translate_zip_errors(), ExitStack() as stack:
        for name in names:
            file = stack.enter_context(_open_member(file, name))
        yield file


def list_warcs(location: str, file: IO[bytes], on_error: Callable[[str], object]) -> dict[str, int]:
    """Map each WARC's location in the ZIP `file` to its size. Corrupt inner files go to `on_error`."""
    with _translate_zip_errors(), zipfile.ZipFile(file) as outer:
        sizes = _list_own_warcs(location, outer)
        for name in outer.namelist():
            if name.endswith(".wacz") and not name.startswith("__MACOSX/"):
                try:
                    with _open_member(file, name) as member, zipfile.ZipFile(member) as inner:
                        sizes |= _list_own_warcs(f"{location}#./{name}", inner)
                except _ZIP_ERRORS as error:
                    on_error(f"the inner WACZ {name!r} is corrupt ({error})")
    return sizes


def _list_own_warcs(location: str, archive: zipfile.ZipFile) -> dict[str, int]:
    return {
        f"{location}#{member.filename}": member.file_size
        for member in archive.infolist()
        if _WARC_MEMBER.fullmatch(member.filename)
    }


@contextmanager
def _translate_zip_errors() -> Iterator[None]:
    try:
        yield
    except _ZIP_ERRORS as error:
        raise FileUnreadable(f"the WACZ is corrupt ({error})") from None


def _open_member(file: IO[bytes], name: str) -> IO[bytes]:
    wacz = zipfile.ZipFile(file)
    if (member := wacz.getinfo(name)).flag_bits & 1:
        raise FileUnreadable("the WACZ is encrypted")
    if member.compress_type != zipfile.ZIP_STORED:
        return wacz.open(member)
    file.seek(member.header_offset)
    start = member.header_offset + 30 + sum(struct.unpack("<26xHH", file.read(30)))
    return cast(IO[bytes], _StoredZipMember(file, start, member.file_size))


class _StoredZipMember(RangedFile):
    """An uncompressed ZIP member with constant-time seeks. `zipfile` seeks by reading up to the offset."""

    def __init__(self, file: IO[bytes], start: int, size: int) -> None:
        super().__init__()
        self._file, self._start, self._size = file, start, size
        self.record_version(size, "")

    def stream_from(self, offset: int) -> Generator[bytes]:
        yield from ByteStream.from_file(self._file, self._start + offset).iter_exactly(self._size - offset)
