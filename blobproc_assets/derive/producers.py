"""Producers and producer versions, which decide whether a stored derivative is outdated.

A producer names the extractor and the tools that read the document, as in
`blobproc-text/3 pymupdf/2.3 tesseract/5.3.0 languages=eng`. A producer version names only the tools whose
upgrade outdates the result. It omits Tesseract, whose language data differs between hosts.
"""

from collections.abc import Iterable
from functools import cache
from importlib import metadata

from blobproc_assets.derive import media_types
from blobproc_assets.models import HTML_TYPES, MAIL_TYPE, PDF_TYPE, TEXT_TYPES, Asset

# Increment an asset's version when the same document would give a different result.
_VERSIONS = {Asset.TEXT: 3, Asset.TEI: 3, Asset.METADATA: 3, Asset.WEBLINKS: 3}
_FIRST_VERSION = 1
TEI_VERSION_DATE = "2027-01-08"
"""The date of the TEI engine's version. Update it together with that version."""

_READER_BY_MEDIA_TYPE = {
    PDF_TYPE: "pymupdf",
    **dict.fromkeys((*media_types.OFFICE_TYPES.values(), media_types.OLE_TYPE), "firecrawl-anydoc"),
    **dict.fromkeys((*HTML_TYPES, MAIL_TYPE), "lxml"),
    **dict.fromkeys(TEXT_TYPES, "chardet"),
    **dict.fromkeys(media_types.IMAGE_TYPES, "pillow"),
}
READER_LIBRARIES = (
    *dict.fromkeys(_READER_BY_MEDIA_TYPE.values()),
    "office-oxide",
    "olefile",
    "webencodings",
    "xlrd",
)
"""Every distribution that a producer may name. pyproject.toml pins each to one version."""


def get_extractor_version(asset: Asset) -> int:
    return _VERSIONS.get(asset, _FIRST_VERSION)


@cache
def format_library(distribution: str) -> str:
    return f"{distribution}/{metadata.version(distribution)}"


def get_reader_tools(media_type: str) -> tuple[str, ...]:
    """Return the library that opens `media_type` as `name/version`, or nothing for an unsupported type."""
    library = _READER_BY_MEDIA_TYPE.get(media_type)
    return (format_library(library),) if library else ()


def format_producer(asset: Asset, tools: Iterable[str] = ()) -> str:
    """Join the extractor's version and `tools`. Libraries come first, so a producer version is a prefix."""
    ordered_tools = sorted(set(tools), key=lambda name: (not _is_library(name), name))
    return " ".join((f"blobproc-{asset}/{get_extractor_version(asset)}", *ordered_tools))


def get_pdf_producer_version(asset: Asset) -> str:
    """Return the producer version of a PDF, such as `blobproc-text/3 pymupdf/2.3`."""
    return format_producer(asset, get_reader_tools(PDF_TYPE))


def get_producer_version(asset: Asset, producer: str) -> str:
    """Return the producer version to record for a result of `producer`.

    A producer without a library, as after a timeout, leaves the reader unknown: any upgrade outdates it.
    """
    libraries = [word for word in producer.split() if _is_library(word)]
    return format_producer(asset, libraries) if libraries else get_full_producer_version(asset)


@cache
def get_full_producer_version(asset: Asset) -> str:
    """Return the producer version that names every reader library, so that any upgrade changes it."""
    return format_producer(asset, map(format_library, READER_LIBRARIES))


def is_current(asset: Asset, stored_version: str) -> bool:
    """Return whether the extractor and every library in `stored_version` have the installed version."""
    extractor, *libraries = stored_version.split(" ")
    return extractor == format_producer(asset) and all(
        _is_library(library) and library == format_library(library.partition("/")[0]) for library in libraries
    )


def is_builtin_tei(xml: bytes) -> bool:
    return b'<application ident="blobproc"' in xml


def _is_library(tool_name: str) -> bool:
    return tool_name.partition("/")[0] in READER_LIBRARIES
