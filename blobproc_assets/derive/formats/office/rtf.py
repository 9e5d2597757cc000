"""Reads RTF."""

import re
from dataclasses import dataclass, replace

from blobproc_assets.derive.content import DocumentError
from blobproc_assets.derive.formats.baseline_shifts import HALF_POINT, SHIFTS_BY_KEYWORD, ShiftFormatter
from blobproc_assets.derive.formats.blocks import BlockDocument
from blobproc_assets.derive.formats.office.anydoc_reader import parse_with_anydoc
from blobproc_assets.derive.formats.office.word_fields import get_field_text
from blobproc_assets.derive.formats.symbol_fonts import decode_symbols, is_symbol_font
from blobproc_assets.models import Status

MAX_GROUP_DEPTH = 1000
_TOKEN = re.compile(
    rb"\\(?P<word>[a-zA-Z]{1,32})(?P<number>-?\d{1,10})? ?|\\'(?P<hex>[0-9a-fA-F]{2})|\\(?P<symbol>.)"
    rb"|(?P<brace>[{}])|(?P<text>[^\\{}\r\n]+)|[\r\n]+",
    re.DOTALL,
)
_FONT_DEFINITION = re.compile(rb"\\f(\d+)[^;]{0,200}?[ }](Symbol|Wingdings(?: \d)?|Webdings)(?:\{[^{}]*\})?;")
# Fields without a stored result. Word writes ruby as `EQ ... \o(\s\up 9(reading),base)`.
_RUBY_FIELD = re.compile(rb"(?>.*?\bEQ\b)(?>.*?\\\\up)[^)]*+\)[^,;]*+[,;](.+)\)", re.DOTALL)
_BUTTON_FIELD = re.compile(rb"\b(?:MACRO|GOTO)BUTTON\s(?:\\[a-z]+-?\d* ?|[{}\s])*+[^\s{}]+(.*)", re.DOTALL)
_MARKUP = re.compile(rb"\\(\\)|\\[a-zA-Z]+-?\d* ?|\\\*|[{}\r\n]")
_UNICODE_ESCAPE = re.compile(rb"\\u(-?\d+)")
_NUMBER_CHARACTER = re.compile(r"[\w、．（）]")
_LIST_ENTRY = re.compile(rb"\{\\\*\\ffl ((?:[^{}]|\{[^{}]*\})*)\}")
_FORM_STATE = re.compile(rb"\\ff(res|defres)(\d+)")
_UNSET_FORM_STATE = b"25"
_DEFAULT_PARAMETERS = {b"up": 6, b"dn": 6}

_MARGIN_DESTINATIONS = {
    name + suffix for name in (b"header", b"footer") for suffix in (b"", b"l", b"r", b"f")
}
_MOVED_DESTINATIONS = {*_MARGIN_DESTINATIONS, b"shptxt", b"dptxbxtext", b"annotation"}
_VERBATIM_DESTINATIONS = {b"fonttbl", b"stylesheet", b"listtable", b"info", b"pict", b"objdata", b"fldinst"}
_VERBATIM_DESTINATIONS |= {b"listtext", b"pntext", b"sp"}
_DESTINATIONS = {*_MOVED_DESTINATIONS, *_VERBATIM_DESTINATIONS, b"field", b"fldrslt", b"shprslt"}


def read_document(data: bytes) -> BlockDocument:
    rewriter = _RtfRewriter(data)
    document = parse_with_anydoc(rewriter.rewrite_document(), "rtf")
    document.omissions["embedded objects"] = rewriter.object_count
    return document


@dataclass(slots=True)
class _Group:
    """The state of an open `{` group."""

    output_index: int = 0
    destination: bytes = b""
    font: str = ""
    fallback_length: int = 1
    """How many characters follow `\\u` for readers without Unicode."""
    is_hidden: bool = False
    is_deleted: bool = False
    script_shift: float = 0
    offset_shift: float = 0
    """The baseline shift from `\\up` or `\\dn`, which adds to that from `\\super` or `\\sub`."""
    is_verbatim: bool = False
    is_unused: bool = False
    """The group is an inactive header or footer, or the copy of a text box for older readers."""


class _RtfRewriter:
    """Decodes symbol fonts and ruby, drops invisible text, and moves headers and text boxes to the end."""

    def __init__(self, data: bytes) -> None:
        self.object_count = 0
        self._data = data
        self._fonts = {
            int(number): name.decode() for number, name in _FONT_DEFINITION.findall(data, 0, 2**20)
        }
        # Word keeps the headers and footers of first and left pages after their option is switched off.
        self._unused_destinations = {
            name + suffix
            for name in (b"header", b"footer")
            for suffix, option in ((b"f", rb"\titlepg"), (b"l", rb"\facingp"))
            if option not in data
        }
        self._groups = [_Group()]
        self._output: list[bytes] = []
        self._moved_groups: dict[bytes, None] = {}
        self._skip_count = 0
        self._has_unicode_label = False
        self._shifts = ShiftFormatter()

    def rewrite_document(self) -> bytes:
        offset, last_brace_offset = 0, self._data.rfind(b"}")
        while token := _TOKEN.match(self._data, offset):
            offset = token.end()
            if token["brace"] == b"{":
                if len(self._groups) > MAX_GROUP_DEPTH:
                    raise DocumentError(
                        Status.TOO_LARGE, f"RTF groups are nested more than {MAX_GROUP_DEPTH} levels deep"
                    )
                self._groups.append(
                    replace(self._groups[-1], output_index=len(self._output), destination=b"")
                )
                self._output.append(b"{")
                self._skip_count = 0
            elif token["brace"]:
                if len(self._groups) > 2:
                    self._close_group()
                elif offset > last_brace_offset:  # an earlier brace at this level is unbalanced
                    break
            elif token["word"] == b"bin":  # raw bytes of an image
                offset += max(int(token["number"] or 0), 0)
            elif token["word"]:
                self._handle_control_word(token)
            else:
                self._handle_text(token)
        appendix = b"".join(rb"\par\pard\plain " + group for group in self._moved_groups)
        return b"".join(self._output) + b"}" * (len(self._groups) - 2) + appendix + b"}"

    def _handle_control_word(self, token: re.Match[bytes]) -> None:
        group, word = self._groups[-1], token["word"]
        number = int(token["number"] or _DEFAULT_PARAMETERS.get(word, 1))
        if word == b"endash":  # can be the sign of an exponent
            self._write_text("–", rb"\endash ")
            return
        if word == b"u" and not group.is_verbatim:
            self._write_text(chr(number % 0x10000), _escape_text(chr(number % 0x10000)))
            self._skip_count = group.fallback_length
            return
        if word == b"ls" and self._has_unicode_label and not group.is_verbatim:
            self._has_unicode_label = False  # anydoc now takes the stored label, and not the list table's `?`
            return
        if word in _DESTINATIONS:
            if len(self._groups) <= 2:  # malformed: it would apply to the whole document
                return
            group.destination = word
            group.is_verbatim |= word in _VERBATIM_DESTINATIONS
            group.is_unused |= word == b"shprslt" or word in self._unused_destinations
        self._update_state(word, number)
        if word in _MOVED_DESTINATIONS:
            del self._output[group.output_index + 1 :]  # drops `\*`, for which anydoc would skip the group
        else:
            self._output.append(token[0].rstrip() + b" ")

    def _update_state(self, word: bytes, number: int) -> None:
        group = self._groups[-1]
        match word:
            case b"f":
                group.font = self._fonts.get(number, "")
            case b"uc":
                group.fallback_length = number
            case b"v":
                group.is_hidden = bool(number)
            case b"deleted":
                group.is_deleted = bool(number)
            case b"super" | b"sub" | b"nosupersub":
                group.script_shift = SHIFTS_BY_KEYWORD.get(word.decode(), 0)
            case b"up" | b"dn":
                group.offset_shift = HALF_POINT * (number if word == b"up" else -number)
            case b"par" | b"line" | b"cell" | b"tab":
                self._shifts = ShiftFormatter()
            case b"plain":
                group.script_shift = group.offset_shift = 0
                group.font, group.is_hidden, group.is_deleted = "", False, False
            case b"objdata":
                self.object_count += 1

    def _handle_text(self, token: re.Match[bytes]) -> None:
        if not (token["hex"] or token["text"] or token["symbol"] in (b"\\", b"{", b"}", b"_", b"~")):
            if token["symbol"] != b"*" or len(self._groups) > 2:
                self._output.append(token[0])
            return
        codes = bytes.fromhex(token["hex"].decode()) if token["hex"] else token["text"] or token["symbol"]
        skip_count = min(max(self._skip_count, 0), len(codes))
        self._skip_count -= skip_count
        if codes := codes[skip_count:]:
            self._write_text(codes.decode("latin-1"), codes if token["text"] else token[0])

    def _write_text(self, codes: str, source: bytes) -> None:
        group = self._groups[-1]
        if group.is_verbatim:
            self._output.append(source)
        elif not (group.is_hidden or group.is_deleted):
            shift = group.script_shift + group.offset_shift
            text = self._shifts.format_run(decode_symbols(codes, group.font), shift)
            self._output.append(_escape_text(text) if text != codes or is_symbol_font(group.font) else source)

    def _close_group(self) -> None:
        group, self._skip_count = self._groups.pop(), 0
        self._output.append(b"}")
        if group.destination == b"listtext":
            codes = _UNICODE_ESCAPE.findall(b"".join(self._output[group.output_index :]))
            label = "".join(chr(int(code) % 0x10000) for code in codes)
            self._has_unicode_label = bool(_NUMBER_CHARACTER.search(label))
        if group.destination not in (*_MOVED_DESTINATIONS, b"field"):
            return
        source = b"".join(self._output[group.output_index :])
        if group.destination == b"field":
            self._output[group.output_index :] = [_rewrite_field(source)]
            return
        del self._output[group.output_index :]
        if not group.is_unused:
            self._moved_groups[source] = None


def _rewrite_field(source: bytes) -> bytes:
    instruction = source.partition(rb"\fldrslt")[0]
    states = dict(pair for pair in _FORM_STATE.findall(source) if pair[1] != _UNSET_FORM_STATE)
    state = int(states.get(b"res") or states.get(b"defres") or 0)
    if b"FORMCHECKBOX" in instruction and states:
        return _escape_text("☒" if state else "☐")
    if b"FORMDROPDOWN" in instruction and state < len(entries := _LIST_ENTRY.findall(source)):
        return b"{%b}" % entries[state]
    if field := _RUBY_FIELD.match(instruction) or _BUTTON_FIELD.search(instruction):
        return b"{" + re.sub(rb"(?<!\\)[{}]", b"", field[1]).removeprefix(b" ") + b"}"
    if text := get_field_text(_MARKUP.sub(rb"\1", instruction).decode("latin-1")):
        return _escape_text(text)
    return source


def _escape_text(text: str) -> bytes:
    """Write `text` as `\\u` control words, one for each UTF-16 code unit."""
    units = memoryview(text.encode("utf-16", "surrogatepass")[2:]).cast("h")
    return rb"{\uc0" + b"".join(rb"\u%d" % unit for unit in units) + b"}"
