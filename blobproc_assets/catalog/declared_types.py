"""Chooses among the media types that the captures of one document declare.

The choice depends only on the declared types, never on a parse result, so it is the same whether or not a
run happens between two captures.
"""

from collections.abc import Iterable

from blobproc_assets.catalog.rows import Document
from blobproc_assets.models import HTML_TYPES, MAIL_TYPE, TEXT_TYPES, Asset, Status, parse_media_type

_MARKUP_TYPES = (*HTML_TYPES, MAIL_TYPE)


def choose_declared_type(declared_types: Iterable[str]) -> str:
    """Return the type that is most informative to the parser. Among equals, the first wins."""
    return max(declared_types, key=_rank_declared_type)


def depends_on_declared_type(document: Document) -> bool:
    """Return whether the derivatives depend on the declared type, as no file signature matched."""
    if document.get_derivative(Asset.TEXT).status in (Status.PENDING, Status.NOT_PDF):
        return True
    figures = document.get_derivative(Asset.METADATA).figures or {}
    return figures.get("media_type", parse_media_type(document.declared_type)) in (
        *_MARKUP_TYPES,
        *TEXT_TYPES,
    )


def _rank_declared_type(declared_type: str) -> tuple[int, bool]:
    name, has_charset = parse_media_type(declared_type), "charset=" in declared_type
    # HTML, mail and plain text have no signature, and are parsed only when declared.
    if name in _MARKUP_TYPES:
        return 3, has_charset
    if name in TEXT_TYPES:
        return 2, has_charset
    # A PDF needs no declaration, while an image or office file that is declared as one is rejected.
    is_informative = bool(name) and "pdf" not in name and "octet-stream" not in name
    return int(is_informative), False
