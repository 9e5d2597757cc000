"""Renders the start of a document's Markdown or text as HTML that loads and runs nothing."""

import codecs
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

from markdown_it import MarkdownIt, rules_block
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict

from blobproc_assets.catalog import derivatives
from blobproc_assets.errors import Outage
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Sha1
from blobproc_assets.pipeline.writer import locate_object

MAX_PREVIEW_BYTES = 100_000
_MAX_TOKENS = 100_000
_HEADING_OFFSET = 2
_EXTERNAL_URL = re.compile(r"https?://|mailto:", re.IGNORECASE)
# Exactly what `derive.markdown` writes for a table with merged cells. A preview can end before `</table>`.
_CELL = r'<(t[hd])(?: rowspan="[0-9]+")?(?: colspan="[0-9]+")?>(?:[^<]++|<br>)*+</\2>'
_TABLE = re.compile(rf"(<table>(?:\n<tr>(?:{_CELL})*+</tr>)*+)(?:\n</table>)?")
_TABLE_START = '<div class="scroll" tabindex="0" role="group" aria-label="Table">'


@dataclass(frozen=True, slots=True)
class Preview:
    asset: Asset
    html: str
    is_truncated: bool


def load_preview(installation: Installation, sha1: Sha1) -> Preview | None:
    """Prefer the Markdown. Documents from 1.0.0 and scans that wait for OCR have only a text."""
    if not (document := derivatives.load_document(installation.catalog, sha1)):
        return None
    rows = map(document.get_derivative, (Asset.MARKDOWN, Asset.TEXT))
    if not (row := next((row for row in rows if row.key), None)):
        return None
    if (chunks := installation.store.stream(locate_object(installation.layout, row))) is None:
        raise Outage(f"the {row.asset} of {sha1} is missing from the store; run `blobproc verify`")
    source, is_truncated = _read_prefix(chunks)
    if not source.strip():
        return None
    if row.asset is Asset.MARKDOWN:
        return Preview(row.asset, render_markdown(source), is_truncated)
    return Preview(row.asset, _render_plain_text(source.replace("\f", "\n")), is_truncated)


def _read_prefix(chunks: Iterable[bytes]) -> tuple[str, bool]:
    """Return up to `MAX_PREVIEW_BYTES` in whole lines if possible, and whether there is more."""
    content = b""
    for chunk in chunks:
        content += chunk
        if len(content) > MAX_PREVIEW_BYTES:
            line_end = content.rfind(b"\n", MAX_PREVIEW_BYTES // 2, MAX_PREVIEW_BYTES)
            prefix = content[: line_end if line_end > 0 else MAX_PREVIEW_BYTES]
            return codecs.getincrementaldecoder("utf-8")("replace").decode(prefix), True
    return content.decode(errors="replace"), False


def render_markdown(source: str) -> str:
    html: str = _PARSER.render(source)
    return html


def _render_plain_text(text: str) -> str:
    return f'<p class="plain">{escape(text.strip())}</p>\n'


class _Renderer(RendererHTML):
    """A Markdown file keeps its own markup, so none of the input is trusted. Method names are token types."""

    def html_block(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        content = tokens[idx].content.strip()
        if match := _TABLE.fullmatch(content):
            return f"{_TABLE_START}{match[1]}</table></div>\n"
        return "" if content == "<!-- -->" else _render_plain_text(content)

    def html_inline(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return "<br>" if tokens[idx].content == "<br>" else escape(tokens[idx].content)

    def image(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return escape(f"[image: {tokens[idx].content}]")

    def link_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        """A relative URL would resolve against the receiver, so it gets no `href`."""
        url = str(tokens[idx].attrs["href"])
        return f'<a href="{escape(url)}" rel="noreferrer nofollow">' if _EXTERNAL_URL.match(url) else "<a>"

    def heading_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return f"<{_demote_heading(tokens[idx])}>"

    def heading_close(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return f"</{_demote_heading(tokens[idx])}>\n"

    def table_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return f"{_TABLE_START}<table>\n"

    def table_close(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return "</table></div>\n"


def _demote_heading(token: Token) -> str:
    return f"h{min(int(token.tag[1]) + _HEADING_OFFSET, 6)}"


def _parse_table(state: rules_block.StateBlock, start_line: int, end_line: int, is_silent: bool) -> bool:
    """Short rows are padded, so a table of 1 kB can have 65,000 cells. Later tables stay text."""
    return len(state.tokens) < _MAX_TOKENS and rules_block.table(state, start_line, end_line, is_silent)


# Link references are off, since each use of one would repeat a URL of any length.
_PARSER = MarkdownIt("commonmark", renderer_cls=_Renderer).enable("table").disable("reference")
_PARSER.block.ruler.at("table", _parse_table, {"alt": ["paragraph", "reference"]})
