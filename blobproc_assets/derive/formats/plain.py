"""Reads plain text, CSV, TSV and Markdown in any charset."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from blobproc_assets.derive.blocks import Block, CodeBlock, MarkdownSource, Paragraph, Table
from blobproc_assets.derive.content import Content, ProgressCallback
from blobproc_assets.derive.formats import charsets
from blobproc_assets.derive.formats.structure import split_pages, split_title_rows
from blobproc_assets.derive.request import DeriveRequest

_DELIMITERS = {"text/csv": ",;\t|", "text/tab-separated-values": "\t"}
_DELIMITER_DECLARATION = re.compile(r'"?sep=([^\w\s"]|\t)"?\n')  # Excel's convention
_SAMPLE_LENGTH = 50_000
_TERMINAL_STYLE = re.compile(r"\x1b\[[0-9;]*[mK]")  # the colors in a saved log
_BLANK_LINES = re.compile(r"\n\s*\n")
_COLUMN_BOUNDARY = re.compile(r"\S {3,}(?=\S)|[|│]")


def read_content(
    data: bytes, media_type: str, request: DeriveRequest, on_progress: ProgressCallback
) -> Content:
    text = charsets.decode_text(data, charsets.get_charset(request.declared_type))
    pages = split_pages(_TERMINAL_STYLE.sub("", text))
    return Content(pages, partial(_build_blocks, pages, media_type), tools=charsets.TOOLS)


def _build_blocks(pages: Sequence[str], media_type: str) -> list[Block]:
    if media_type == "text/markdown":
        from blobproc_assets.derive.formats.markdown_source import escape_raw_html  # slow to import

        return [MarkdownSource(escape_raw_html("\n\n".join(pages)))]
    if media_type not in _DELIMITERS:
        return [block for page in pages for block in build_text_blocks(page)]
    text = "\n".join(pages)
    if declaration := _DELIMITER_DECLARATION.match(text):
        text, delimiter = text[declaration.end() :], declaration[1]
    else:
        delimiter = max(_DELIMITERS[media_type], key=partial(_score_delimiter, text[:_SAMPLE_LENGTH]))
    return split_title_rows(Table(list(_parse_rows(text, delimiter))))


def build_text_blocks(text: str) -> list[Block]:
    return list(map(_build_text_block, _BLANK_LINES.split(text)))


def _build_text_block(text: str) -> Block:
    """Lines aligned in columns are preformatted, since Markdown collapses the spaces of a paragraph."""
    lines = text.strip("\n").expandtabs().split("\n")
    offsets = Counter(match.end() for line in lines for match in _COLUMN_BOUNDARY.finditer(line))
    aligned_line_count = max(offsets.values(), default=0)
    return CodeBlock(text) if aligned_line_count >= max(2, len(lines) / 3) else Paragraph(text)


def _score_delimiter(sample: str, delimiter: str) -> tuple[int, bool]:
    """Score by the rows that have the most common width. `csv.Sniffer` fails on title rows.

    On a tie, commas lose: in a file that has both, they are decimal separators.
    """
    widths = Counter(len(row) for row in csv.reader(io.StringIO(sample), delimiter=delimiter) if len(row) > 1)
    row_count = max(widths.values(), default=0)
    return row_count, row_count > 0 and delimiter != ","


def _parse_rows(text: str, delimiter: str) -> Iterator[list[str]]:
    """Yield the rows that have content, without their trailing empty cells."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    # A TSV file has no quoting unless a spreadsheet wrote it, which closes each quote before a delimiter.
    has_unclosed_quote = delimiter == "\t" and re.search(r'(?<![^\t\n])"(?:[^"]|"")*+(?!"(?![^\t\n]))', text)
    quote = None if has_unclosed_quote else '"'
    for row in csv.reader(io.StringIO(text), delimiter=delimiter, quotechar=quote, skipinitialspace=True):
        while row and not row[-1].strip():
            row.pop()
        if row:
            yield row
