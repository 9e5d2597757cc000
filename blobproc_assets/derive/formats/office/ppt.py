"""Rewrites the text of a PowerPoint 97-2003 file with its list numbers and symbols. Names follow [MS-PPT]."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

from blobproc_assets.derive.formats.baseline_shifts import ShiftFormatter, get_script_shift
from blobproc_assets.derive.formats.blocks import BlockDocument, render_text
from blobproc_assets.derive.formats.office import office_art, ole, ppt_objects
from blobproc_assets.derive.formats.office.ole import FILLER, Placeholders, read_integer
from blobproc_assets.derive.formats.office.ppt_records import (
    HEADER,
    RecordType,
    drop_old_versions,
    get_container_end,
    iter_records,
    read_persist_offsets,
)
from blobproc_assets.derive.formats.office.ppt_tables import TableCells, TableCollector, build_table
from blobproc_assets.derive.formats.office.slide_numbering import ListCounter, Numbering
from blobproc_assets.derive.formats.symbol_fonts import decode_private_use, decode_symbols

_MAIN_STREAM = "PowerPoint Document"
_FIELD_RECORDS = (0x0FD8, 0x0FF7, 0x0FF8, 0x0FF9, 0x0FFA, 0x1015)  # slide number, date, header and footer
_ASTERISK = re.compile(r"\*")
_UNKNOWN_RECORD = 0
# By the instance of its string, the flags that show a fixed date, a header or a footer.
_MARGIN_TEXT_FLAGS = {0: 0x09, 1: 0x10, 2: 0x20}
_COMMENT_TEXT_INSTANCE = 1

# The optional fields of a structure in their stored order: the mask bits that announce each, and its size.
_BULLET_FLAGS, _TAB_STOPS, _STYLE_FLAGS, _LATIN_FONT, _SYMBOL_FONT = 0xF, 1 << 20, 0xFFFF, 1 << 16, 1 << 23
_SCHEME, _IS_NUMBERED, _SMART_TAGS = 1 << 24, 1 << 25, 1 << 9
_POSITION = 1 << 19
_LIST = 0  # a count, and 4 bytes for each item
_PARAGRAPH_FIELDS = {_BULLET_FLAGS: 2, 1 << 7: 2, 1 << 4: 2, 1 << 6: 2, 1 << 5: 4}
_PARAGRAPH_FIELDS |= {1 << bit: 2 for bit in (11, 12, 13, 14, 8, 10, 15)}
_PARAGRAPH_FIELDS |= {_TAB_STOPS: _LIST, 1 << 16: 2, 7 << 17: 2, 1 << 21: 2}
_CHARACTER_FIELDS = {_STYLE_FLAGS: 2, _LATIN_FONT: 2, 1 << 21: 2, 1 << 22: 2, _SYMBOL_FONT: 2}
_CHARACTER_FIELDS |= {1 << 17: 2, 1 << 18: 4, _POSITION: 2}
_NUMBERING_FIELDS = {1 << 23: 2, _IS_NUMBERED: 2, _SCHEME: 4}
_CHARACTER_9_FIELDS = {1 << 20: 4}
_LANGUAGE_FIELDS = {1: 2, 1 << 1: 2, 1 << 2: 2, 1 << 6: 2, 1 << 5: 4, _SMART_TAGS: _LIST}

# By TextAutoNumberSchemeEnum, each as the label of the first item.
_LABELS = ["a.", "A.", "1)", "1.", "(i)", "i)", "i.", "I.", "(a)", "a)", "(A)", "A)", "(1)", "1", "(I)", "I)"]
_LABELS += ["一", "一.", "①", "①", "❶", "一", "一.", "أ-", "أبج-", "א-", "一", "一.", "1", "1."]
_LABELS += ["ก.", "ก)", "(ก)", "๑.", "๑)", "(๑)", "अ.", "१.", "一．", "१)", "क."]
_DEFAULT_SCHEME = 1 << 16 | _LABELS.index("1.")  # the high half is the first number

type _Fields = dict[int, int]
type _OutlineKey = tuple[int, int]
"""A slide id and the index of one of the slide's placeholder texts."""


@dataclass(slots=True)
class _TextBody:
    offset: int
    """The offset of the text record. The style record follows it, and ends at `end`."""
    end: int
    text: str
    style: bytes = b""
    numbering: bytes = b""
    is_hidden: bool = False
    is_on_master: bool = False
    outline_key: _OutlineKey | None = None
    field_offsets: set[int] = field(default_factory=set)
    """The offsets in `text` of the asterisks that stand for fields."""


def rewrite_presentation(container: ole.Container, placeholders: Placeholders) -> bytes:
    """Replace each changed text and its style by a placeholder of the same size, which keeps all offsets."""
    streams = container.read_streams(_MAIN_STREAM, "Current User")
    stream = bytearray(streams[_MAIN_STREAM])
    bodies, fonts, tables = _read_text_bodies(streams[_MAIN_STREAM])
    texts = {body.offset: _get_displayed_text(body, fonts) for body in bodies}
    styled_offsets = {body.offset for body in bodies if body.style}  # others have no room for a placeholder
    for cells in tables:
        _merge_cell_texts(cells, styled_offsets, texts, placeholders)
    for body in bodies:
        if (text := texts[body.offset]) != body.text and (body.style or not text):
            token = placeholders.create_token(_normalize_breaks(text)).encode("utf-16-le")
            records = HEADER.pack(0, RecordType.TEXT_CHARS, len(token)) + token if body.style else b""
            padding_size = body.end - body.offset - len(records) - HEADER.size
            stream[body.offset : body.end] = (
                records + HEADER.pack(0, _UNKNOWN_RECORD, padding_size) + bytes(padding_size)
            )
    if stream == streams[_MAIN_STREAM]:
        return container.data
    return ole.build_container(streams | {_MAIN_STREAM: bytes(stream)})


def _normalize_breaks(text: str) -> str:
    return text.replace("\r", "\n").replace("\v", "\n")


def _merge_cell_texts(
    cells: TableCells, styled_offsets: set[int], texts: dict[int, str], placeholders: Placeholders
) -> None:
    """Move the text of a whole table to one of its cells. `texts` is keyed by the offset of a body."""
    offsets = [offset for offset in cells.values() if offset is not None]
    target = next((offset for offset in offsets if offset in styled_offsets), None)
    cell_texts = {
        bounds: _normalize_breaks(texts[offset]) if offset else "" for bounds, offset in cells.items()
    }
    if target and (table := build_table(cell_texts)):
        texts |= dict.fromkeys(offsets, "") | {target: render_text([table])}
        placeholders.tables[texts[target]] = table


def add_side_content(container: ole.Container, document: BlockDocument) -> None:
    """Add WordArt, the masters' text boxes, headers, footers, comments, links and embedded files."""
    stream = container.read_streams(_MAIN_STREAM)[_MAIN_STREAM]
    offsets = read_persist_offsets(stream)
    current_stream = drop_old_versions(stream, offsets.values())
    document.append_paragraphs(map(_normalize_breaks, _read_side_texts(current_stream)))
    document.links |= ppt_objects.read_links(current_stream)
    for persist_id in ppt_objects.list_object_ids(current_stream):
        document.embedded.append(ppt_objects.get_embedded_file(stream, persist_id, offsets[persist_id]))


def _read_side_texts(stream: bytes) -> list[str]:
    bodies, fonts, _ = _read_text_bodies(stream)
    texts = list(office_art.iter_word_art(stream))
    texts += (_get_displayed_text(body, fonts) for body in bodies if body.is_on_master)
    container_end, shown_instances = 0, set[int]()
    for offset, kind, instance, content in iter_records(stream):
        if kind == RecordType.HEADERS_AND_FOOTERS:
            container_end, flags = get_container_end(stream, offset), read_integer(stream, offset + 18)
            shown_instances = {key for key, bits in _MARGIN_TEXT_FLAGS.items() if flags & bits == bits}
        elif kind == RecordType.COMMENT:
            container_end, shown_instances = get_container_end(stream, offset), {_COMMENT_TEXT_INSTANCE}
        elif kind == RecordType.STRING and offset < container_end and instance in shown_instances:
            texts.append(content.decode("utf-16-le", "replace"))
    return texts


def _read_text_bodies(stream: bytes) -> tuple[list[_TextBody], dict[int, str], list[TableCells]]:
    """Return the text bodies, the font names by index, and the tables."""
    bodies: list[_TextBody] = []
    fonts: dict[int, str] = {}
    context, collector = _TextContext(stream), TableCollector(stream)
    for offset, kind, instance, content in iter_records(stream):
        end = offset + HEADER.size + len(content)
        if kind == RecordType.FONT:
            fonts[instance] = content[:64].decode("utf-16-le", "replace").partition("\0")[0]
        elif kind in (RecordType.TEXT_CHARS, RecordType.TEXT_BYTES):
            text = content.decode("utf-16-le" if kind == RecordType.TEXT_CHARS else "latin-1", "replace")
            bodies.append(context.create_body(offset, end, text))
            if not bodies[-1].is_on_master:
                collector.set_cell_text(offset)
        elif kind == RecordType.TEXT_STYLE and bodies and bodies[-1].end == offset:
            bodies[-1].style, bodies[-1].end = content, end
        elif kind in _FIELD_RECORDS and bodies:
            bodies[-1].field_offsets.add(read_integer(content, 0, 4))
        else:
            context.add_record(offset, kind, instance, content)
            collector.add_record(offset, kind, instance, content)
    for body in bodies:
        body.numbering = context.outline_numbering.get(body.outline_key, body.numbering)
    return bodies, fonts, collector.tables


class _TextContext:
    """Tracks the shape or slide that a text belongs to.

    Numbering is stored apart from the text: before it in a shape, or else under the text's outline key.
    """

    def __init__(self, stream: bytes) -> None:
        self.outline_numbering: dict[_OutlineKey | None, bytes] = {}
        self._stream = stream
        self._numbering_key: _OutlineKey | None = None
        self._shape_numbering = b""
        self._master_end = self._shape_end = self._slide_id = self._text_index = 0
        self._is_placeholder = self._is_hidden = False

    def add_record(self, offset: int, kind: int, instance: int, content: bytes) -> None:
        if kind == RecordType.MASTER:
            self._master_end = get_container_end(self._stream, offset)
        elif kind == RecordType.SHAPE:
            self._shape_end = get_container_end(self._stream, offset)
            self._shape_numbering, self._is_placeholder, self._is_hidden = b"", False, False
        elif kind == RecordType.PLACEHOLDER:
            self._is_placeholder = True
        elif kind in (RecordType.SHAPE_PROPERTIES, RecordType.SHAPE_PROPERTIES_2):
            self._is_hidden |= office_art.is_hidden(office_art.parse_properties(content, instance))
        elif kind == RecordType.SLIDE_PERSIST:
            self._slide_id, self._text_index = read_integer(content, 12, 4), -1
        elif kind == RecordType.TEXT_HEADER:
            self._text_index += 1
        elif kind == RecordType.OUTLINE_HEADER:
            self._numbering_key = (read_integer(content, 0, 4), instance)
        elif kind == RecordType.NUMBERING and offset < self._shape_end:
            self._shape_numbering = content
        elif kind == RecordType.NUMBERING and self._numbering_key:
            self.outline_numbering[self._numbering_key] = content

    def create_body(self, offset: int, end: int, text: str) -> _TextBody:
        if offset >= self._shape_end:
            return _TextBody(offset, end, text, outline_key=(self._slide_id, self._text_index))
        is_on_master = offset < self._master_end and not self._is_placeholder
        return _TextBody(
            offset,
            end,
            text,
            numbering=self._shape_numbering,
            is_hidden=self._is_hidden,
            is_on_master=is_on_master,
        )


class _FieldReader:
    def __init__(self, data: bytes) -> None:
        self._data, self._offset = data, 0

    def has_data(self) -> bool:
        return self._offset < len(self._data)

    def read_integer(self, size: int) -> int:
        self._offset += size
        return read_integer(self._data, self._offset - size, size)

    def read_fields(self, sizes: dict[int, int]) -> _Fields:
        """Read a mask and the fields that it announces. Return their values by mask bits."""
        mask, fields = self.read_integer(4), {}
        for bits, size in sizes.items():
            if mask & bits:
                fields[bits] = self.read_integer(
                    size or 4 * self.read_integer(2 if bits == _TAB_STOPS else 4)
                )
        return fields


def _get_displayed_text(body: _TextBody, fonts: dict[int, str]) -> str:
    if body.is_hidden:
        return ""
    text = _ASTERISK.sub(lambda match: FILLER if match.start() in body.field_offsets else "*", body.text)
    return (_apply_style(text, body, fonts) if body.style else text).replace(FILLER, "")


def _apply_style(stored_text: str, body: _TextBody, fonts: dict[int, str]) -> str:
    units = stored_text.encode("utf-16-le")  # run lengths count UTF-16 code units
    reader = _FieldReader(body.style)
    paragraph_ends, paragraph_formats = [0], []
    while paragraph_ends[-1] < len(units) // 2:
        paragraph_ends.append(paragraph_ends[-1] + reader.read_integer(4))
        paragraph_formats.append((reader.read_integer(2), reader.read_fields(_PARAGRAPH_FIELDS)))
    if paragraph_ends[-1] == len(units) // 2:  # an empty last paragraph has a run of its own
        reader.read_integer(6)
        reader.read_fields(_PARAGRAPH_FIELDS)
    schemes, scheme_index = _read_schemes(body.numbering), 0
    counter, shifts = ListCounter(), ShiftFormatter()
    fragments, position, is_paragraph_start = [], 0, True
    while position < len(units) // 2 and reader.has_data():
        end = position + reader.read_integer(4)
        fields = reader.read_fields(_CHARACTER_FIELDS)
        # A run has 4 bits for the index of its scheme, which therefore wrap around in a long list.
        index_bits = fields.get(_STYLE_FLAGS, 0) >> 10 & 0xF
        scheme_index += (index_bits - scheme_index) % 16
        scheme_index = scheme_index if scheme_index < len(schemes) else index_bits
        latin_font = fonts.get(fields.get(_LATIN_FONT, -1), "")
        symbol_font = fonts.get(fields.get(_SYMBOL_FONT, -1), latin_font)
        shift = get_script_shift(ole.to_signed_16(fields.get(_POSITION, 0)))
        for line in _split_lines(units[2 * position : 2 * end]):
            if is_paragraph_start and line != "\r":
                level, paragraph = paragraph_formats[bisect_right(paragraph_ends, position) - 1]
                has_bullet = paragraph.get(_BULLET_FLAGS, 1) & 1
                scheme = schemes[scheme_index] if has_bullet and scheme_index < len(schemes) else None
                fragments.append(counter.take_label(level, scheme))
            text = decode_symbols(decode_private_use(line, symbol_font), latin_font)
            fragments.append(shifts.format_run(text, shift))
            position += len(line.encode("utf-16-le")) // 2
            is_paragraph_start = line.endswith("\r")
    return "".join(fragments) + units[2 * position :].decode("utf-16-le", "replace")


def _split_lines(units: bytes) -> list[str]:
    return re.findall("[^\r]*\r|[^\r]+", units.decode("utf-16-le", "replace"))


def _read_schemes(numbering: bytes) -> Sequence[Numbering | None]:
    reader, schemes = _FieldReader(numbering), []
    while reader.has_data():
        fields = reader.read_fields(_NUMBERING_FIELDS)
        schemes.append(
            _get_numbering(fields.get(_SCHEME, _DEFAULT_SCHEME)) if fields.get(_IS_NUMBERED) else None
        )
        reader.read_fields(_CHARACTER_9_FIELDS)
        reader.read_fields(_LANGUAGE_FIELDS)
    return schemes


def _get_numbering(scheme: int) -> Numbering:
    first_number, style_index = divmod(scheme, 1 << 16)
    return _LABELS[style_index] if style_index < len(_LABELS) else "1.", first_number
