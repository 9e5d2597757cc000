"""Reads an Internet mail: headers, body and attached files."""

import binascii
import email.errors
import email.header
import email.policy
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from email.message import Message
from functools import partial

from blobproc_assets.derive.blocks import Block, Heading, Paragraph
from blobproc_assets.derive.content import Content, DocumentError, EmbeddedFile, ProgressCallback
from blobproc_assets.derive.formats import charsets, html, plain
from blobproc_assets.derive.formats.blocks import BlockDocument, render_text
from blobproc_assets.derive.formats.structure import BlockGroup
from blobproc_assets.derive.media_types import guess_type_from_name
from blobproc_assets.derive.producers import format_library
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.derive.text_normalization import normalize_line
from blobproc_assets.models import HTML_TYPES, MAIL_TYPE, Status

MAX_PART_DEPTH = 100
_HEADERS = ("Subject", "From", "To", "Cc", "Date")
_ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]+\?[BQbq]\?[^?]*\?=(?:\s+(?==\?))?)+")
_SOFT_LINE_BREAK = re.compile(r"(?<!^--) \r?\n(?![>\r\n])", re.MULTILINE)


class _RawHeaderPolicy(email.policy.Compat32):
    """Leaves headers unparsed: the default policy takes quadratic time for a list of addresses."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value

    def fold_binary(self, name: str, value: str) -> bytes:
        return f"{name}: {value}\n".encode("ascii", "surrogateescape")


class _MimePart(Message):
    """Limits the nesting while the mail is parsed, since the parser recurses."""

    depth = 0

    def attach(self, payload: _MimePart) -> None:  # type: ignore[override]
        payload.depth = self.depth + 1
        if payload.depth > MAX_PART_DEPTH:
            raise DocumentError(
                Status.TOO_LARGE, f"MIME parts are nested more than {MAX_PART_DEPTH} levels deep"
            )
        super().attach(payload)


def read_content(
    data: bytes, media_type: str, request: DeriveRequest, on_progress: ProgressCallback
) -> Content:
    policy = _RawHeaderPolicy(mangle_from_=False)
    message = email.message_from_bytes(data.removeprefix(BOM_UTF8), _MimePart, policy=policy)
    charset = next(filter(None, message.get_charsets()), "")
    headers = {name: _decode_header(", ".join(message.get_all(name, [])), charset) for name in _HEADERS}
    document = _read_part(message)
    header_blocks: list[Block] = [
        Heading(headers["Subject"], 1),
        Paragraph(_format_headers(headers | {"Subject": ""})),
    ]
    document.blocks.insert(0, BlockGroup(_format_headers(headers), lambda: header_blocks))
    document.title = headers["Subject"]
    document.tools = (format_library("lxml"), *charsets.TOOLS)
    return document.to_content()


def _format_headers(headers: dict[str, str]) -> str:
    return "\n".join(f"{name}: {text}" for name, text in headers.items() if text)


def _read_part(part: Message) -> BlockDocument:
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        return _read_leaf_part(part)
    children = list(map(_read_part, _iter_children(part)))
    bodies = children
    if part.get_content_subtype() == "alternative" and children:
        # The first alternative may be blank, or only state that the mail requires HTML.
        lengths = [len(render_text(child.blocks)) for child in children]
        bodies = [
            next(child for child, length in zip(children, lengths, strict=True) if 2 * length >= max(lengths))
        ]
    body_set = set(bodies)
    return BlockDocument(
        blocks=[block for body in bodies for block in body.blocks],
        links={link for child in children for link in child.links},
        embedded=[file for child in children for file in child.embedded if file.name or child in body_set],
    )


def _read_leaf_part(part: Message) -> BlockDocument:
    # A multipart whose boundary is missing holds plain text.
    media_type = "text/plain" if part.get_content_maintype() == "multipart" else part.get_content_type()
    charset = part.get_content_charset("")
    if part.get_content_disposition() == "attachment" or media_type not in ("text/plain", *HTML_TYPES):
        name = _decode_header(part.get_filename(""), charset)
        declared_type = _get_attachment_type(media_type, name) + (f"; charset={charset}" if charset else "")
        return BlockDocument(embedded=[EmbeddedFile(name, declared_type, partial(_get_payload, part))])
    try:
        text = charsets.decode_text(_get_payload(part), charset)
    except DocumentError:
        return BlockDocument(embedded=[EmbeddedFile("body", media_type, partial(_get_payload, part))])
    if media_type in HTML_TYPES:
        return html.parse_html(text, is_web_page=False)
    if str(part.get_param("delsp", "")).lower() == "yes":  # RFC 3676: such lines can break inside a word
        text = _SOFT_LINE_BREAK.sub("", text)
    text = text.replace("\f", "\n").strip()
    return BlockDocument([BlockGroup(text, partial(plain.build_text_blocks, text))])


def _get_attachment_type(media_type: str, file_name: str) -> str:
    if media_type == "application/octet-stream":
        return guess_type_from_name(file_name)
    is_plain_text = media_type.startswith(("text/", "message/")) and media_type not in (
        *HTML_TYPES,
        MAIL_TYPE,
    )
    return "text/plain" if is_plain_text else media_type  # calendars, patches and delivery reports


def _iter_children(part: Message) -> Iterator[Message]:
    return (child for child in part.get_payload() if isinstance(child, Message))


def _get_payload(part: Message, max_bytes: int = 0) -> bytes:
    """Ignores `max_bytes`: a part is never larger than its mail."""
    if not part.is_multipart():
        payload = part.get_payload(decode=True)
        return payload if isinstance(payload, bytes) else b""
    attached_mail = b"".join(child.as_bytes() for child in _iter_children(part))
    if part.get("Content-Transfer-Encoding", "").strip().lower() == "base64":  # forbidden, but common
        with suppress(binascii.Error):
            return binascii.a2b_base64(attached_mail)
    return attached_mail


def _decode_header(value: str, body_charset: str) -> str:
    """Decode RFC 2047 encoded words, and raw 8-bit text, which is usually in the body's charset."""
    with suppress(UnicodeError, DocumentError):
        if not value.isascii():
            value = charsets.decode_text(value.encode("ascii", "surrogateescape"), body_charset)
    return normalize_line(_ENCODED_WORDS.sub(_decode_encoded_words, value))


def _decode_encoded_words(match: re.Match[str]) -> str:
    with suppress(email.errors.HeaderParseError, DocumentError):
        return "".join(
            chunk if isinstance(chunk, str) else charsets.decode_text(chunk, (label or "").partition("*")[0])
            for chunk, label in email.header.decode_header(match[0])
        )
    return match[0]
