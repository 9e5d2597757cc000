"""Rewrites a Word 97-2003 file so that its stored text is the text that the page shows.

anydoc and office-oxide ignore the properties that hide or change characters. Replacement text is appended to
the file, and the piece table is pointed at it, so all character positions stay valid. Names follow [MS-DOC].
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from blobproc_assets.derive.formats.baseline_shifts import HALF_POINT, SHIFTS_BY_ESCAPEMENT, ShiftFormatter
from blobproc_assets.derive.formats.office import office_art, ole
from blobproc_assets.derive.formats.office.doc_lists import tag_list_numbers
from blobproc_assets.derive.formats.office.ole import FILLER, Placeholders, read_integer
from blobproc_assets.derive.formats.office.word_fields import get_field_text
from blobproc_assets.derive.formats.symbol_fonts import decode_symbols, is_symbol_font

type _Properties = dict[int, int]
"""Operands by sprm, the code of a property."""

_DELETED, _HIDDEN, _STYLE, _FONT, _DATA_OFFSET, _SYMBOL = 0x0800, 0x083C, 0x4A30, 0x4A4F, 0x6A03, 0x6A09
_ESCAPEMENT, _VERTICAL_OFFSET = 0x2A48, 0x4845
_SPRM_BY_PRM_INDEX = {0x41: _DELETED, 0x5C: _HIDDEN}
_OPERAND_SIZES = (1, 1, 2, 4, 2, 2, 0, 3)  # 0 stands for a size prefix
_TOGGLE_RELATIVE_TO_STYLE = 0x80

# Offsets in the FIB, the file header, of the offset and size of a structure in the table stream.
_STYLE_SHEET, _CHARACTER_PAGES, _PARAGRAPH_PAGES, _FONT_TABLE, _PIECE_TABLE = 0xA2, 0xFA, 0x102, 0x112, 0x1A2
_STREAM_SIZE, _DRAWINGS = 0x40, 0x22A
_PAGE_BYTES = 512
_IS_8_BIT = 1 << 30
_MAX_STYLE_DEPTH = 20

_ERASABLE_CHARACTER = re.compile("[^\x07\x0c\x13-\x15]")  # all but the marks of cells, sections and fields
_FIELD = re.compile("\x13([^\x13-\x15]*+)(?:\x14[^\x13-\x15]*+)?\x15")
_FORM_FIELD = re.compile(r"\s*FORM(CHECKBOX|DROPDOWN)[^\x01]*+\x01")
_UNSET_FORM_STATE = 25
_ASTRAL_CHARACTER = re.compile("[\U00010000-\U0010ffff]")


@dataclass(frozen=True, slots=True)
class _Run:
    """Text with uniform properties that is contiguous in the file."""

    text: str
    location: int
    """The `fc` of a piece descriptor."""
    prm: int
    properties: _Properties


def rewrite_document(container: ole.Container, placeholders: Placeholders) -> bytes:
    """Erase hidden and deleted text, decode symbols, and replace the fields that store no result by text."""
    streams = container.read_streams("WordDocument", "0Table", "1Table", "Data")
    table_name = _get_table_name(streams["WordDocument"])
    main, table = tag_list_numbers(streams["WordDocument"], streams[table_name])
    source = _WordFile(main, table)
    runs = list(source.iter_runs())
    starts = [0]
    for run in runs:
        starts.append(starts[-1] + len(run.text))

    def replace_field(field: re.Match[str]) -> str:
        if form := _FORM_FIELD.match(field[1]):
            run = runs[bisect_right(starts, field.start(1) + form.end() - 1) - 1]
            text = _read_form_field(streams["Data"], run.properties[_DATA_OFFSET])
        elif not (text := get_field_text(field[1])):
            return field[0]
        return (text if len(text) == 1 and text <= "\uffff" else placeholders.create_token(text)).ljust(
            len(field[0]), FILLER
        )

    text = _FIELD.sub(replace_field, "".join(source.iter_displayed_texts(runs)))
    new_texts = [text[start:end] for start, end in pairwise(starts)]
    if any(run.text != new_text for run, new_text in zip(runs, new_texts, strict=True)):
        main, table = source.replace_texts(runs, new_texts)
    if table == streams[table_name]:
        return container.data
    return ole.build_container(streams | {"WordDocument": main, table_name: table})


def read_word_art(container: ole.Container) -> list[str]:
    """Floating shapes are in the table stream, and inline shapes in the data stream."""
    streams = container.read_streams("WordDocument", "0Table", "1Table", "Data")
    offset, size = struct.unpack_from("<II", streams["WordDocument"], _DRAWINGS)
    drawings = streams[_get_table_name(streams["WordDocument"])][offset : offset + size]
    return [*office_art.iter_word_art(drawings), *office_art.iter_word_art(streams.get("Data", b""))]


def _get_table_name(main: bytes) -> str:
    return "1Table" if read_integer(main, 10) & 0x200 else "0Table"


class _WordFile:
    def __init__(self, main: bytes, table: bytes) -> None:
        self._main, self._table = main, table
        self._fonts = list(_iter_font_names(self._get_structure(_FONT_TABLE)))
        self._styles = _read_styles(self._get_structure(_STYLE_SHEET))
        clx, offset = self._get_structure(_PIECE_TABLE), 0
        self._piece_properties: list[_Properties] = []  # formatting that a fast save applied to whole pieces
        while clx[offset] == 1:
            start, offset = offset + 3, offset + 3 + read_integer(clx, offset + 1)
            self._piece_properties.append(_parse_properties(clx[start:offset]))
        self._clx_prefix, self._pieces = clx[:offset], clx[offset + 5 :]

    def iter_runs(self) -> Iterator[_Run]:
        characters = self._read_pages(_CHARACTER_PAGES, 1, self._parse_character_entry)
        paragraphs = self._read_pages(_PARAGRAPH_PAGES, 13, self._parse_paragraph_entry)
        character_starts, paragraph_starts = sorted(characters), sorted(paragraphs)
        boundaries = sorted(characters | paragraphs)
        count = (len(self._pieces) - 4) // 12
        positions = struct.unpack_from(f"<{count + 1}I", self._pieces)
        if positions[0] or positions[-1] > len(self._main) or list(positions) != sorted(positions):
            raise ValueError("the piece table has invalid character positions")
        for index, (first, last) in enumerate(pairwise(positions)):
            location, prm = struct.unpack_from("<2xIH", self._pieces, 4 * (count + 1) + 8 * index)
            start, width = ((location - _IS_8_BIT) // 2, 1) if location & _IS_8_BIT else (location, 2)
            end = start + (last - first) * width
            inner = boundaries[bisect_right(boundaries, start) : bisect_right(boundaries, end - 1)]
            for run_start, run_end in pairwise((start, *inner, end)):
                direct = characters[character_starts[bisect_right(character_starts, run_start) - 1]]
                style = paragraphs[paragraph_starts[bisect_right(paragraph_starts, run_start) - 1]]
                style = _apply_properties(style, self._styles.get(direct.get(_STYLE, -1), {}))
                properties = _apply_properties(style, direct | self._get_piece_properties(prm))
                content = self._main[run_start:run_end]
                text = content.decode("cp1252", "replace") if width == 1 else _decode_code_units(content)
                yield _Run(text, _IS_8_BIT | run_start * 2 if width == 1 else run_start, prm, properties)

    def iter_displayed_texts(self, runs: list[_Run]) -> Iterator[str]:
        shifts = ShiftFormatter()
        for run in runs:
            yield shifts.format_run(self._decode_run(run), _get_shift(run.properties))

    def _decode_run(self, run: _Run) -> str:
        if run.properties.get(_HIDDEN) or run.properties.get(_DELETED):
            return _ERASABLE_CHARACTER.sub(FILLER, run.text)
        text, font_index = run.text, run.properties.get(_FONT, -1)
        if symbol := run.properties.get(_SYMBOL):  # the stored text is a parenthesis
            text, font_index = text.replace("(", chr(symbol >> 16)), symbol & 0xFFFF
        font = self._fonts[font_index] if 0 <= font_index < len(self._fonts) else ""
        if not is_symbol_font(font):
            return text
        # A field's instruction must stay readable, and a replacement must be one code unit.
        decoded = _ASTRAL_CHARACTER.sub("\ufffd", decode_symbols(text, font))
        return text if get_field_text(text.strip("\x13\x14\x15")) else decoded

    def replace_texts(self, runs: list[_Run], new_texts: list[str]) -> tuple[bytes, bytes]:
        """Return the main and table streams, with one piece for each run."""
        main = bytearray(self._main + b"\0" * (len(self._main) % 2))
        positions, descriptors = [0], bytearray()
        for run, new_text in zip(runs, new_texts, strict=True):
            # A paragraph's properties are found by the offset of its mark, so a mark stays where it is.
            for part in re.finditer("[\r\x07\x0c]|[^\r\x07\x0c]+", new_text):
                location = run.location + 2 * part.start()
                if part[0] != run.text[part.start() : part.end()]:
                    location = len(main)
                    main += part[0].encode("utf-16-le", "surrogatepass")
                positions.append(positions[-1] + len(part[0]))
                descriptors += struct.pack("<2xIH", location, run.prm)
        pieces = struct.pack(f"<{len(positions)}I", *positions) + descriptors
        clx = self._clx_prefix + struct.pack("<BI", 2, len(pieces)) + pieces
        struct.pack_into("<II", main, _PIECE_TABLE, len(self._table), len(clx))
        struct.pack_into("<I", main, _STREAM_SIZE, len(main))
        return bytes(main), self._table + clx

    def _get_structure(self, fib_offset: int) -> bytes:
        offset, size = struct.unpack_from("<II", self._main, fib_offset)
        return self._table[offset : offset + size]

    def _read_pages(
        self, fib_offset: int, entry_size: int, parse_entry: Callable[[bytes], _Properties]
    ) -> dict[int, _Properties]:
        """Return properties by the stream offset at which they start, from the pages of one bin table."""
        bin_table = self._get_structure(fib_offset)
        properties: dict[int, _Properties] = {0: {}}
        for (page_number,) in set(struct.iter_unpack("<I", bin_table[len(bin_table) // 8 * 4 + 4 :])):
            page = self._main[page_number * _PAGE_BYTES : (page_number + 1) * _PAGE_BYTES]
            count = page[_PAGE_BYTES - 1]
            for index in range(count):
                offset = 2 * page[4 * (count + 1) + entry_size * index]
                properties[read_integer(page, 4 * index, 4)] = parse_entry(page[offset:]) if offset else {}
            properties.setdefault(read_integer(page, 4 * count, 4), {})
        return properties

    @staticmethod
    def _parse_character_entry(entry: bytes) -> _Properties:
        return _parse_properties(entry[1 : 1 + entry[0]])

    def _parse_paragraph_entry(self, entry: bytes) -> _Properties:
        return self._styles.get(read_integer(entry, 1 if entry[0] else 2), {})

    def _get_piece_properties(self, prm: int) -> _Properties:
        if prm & 1:
            return self._piece_properties[prm >> 1]
        return {sprm: prm >> 8} if (sprm := _SPRM_BY_PRM_INDEX.get(prm >> 1 & 0x7F)) else {}


def _parse_properties(grpprl: bytes) -> _Properties:
    properties, offset = {}, 0
    while offset + 2 < len(grpprl):
        sprm = read_integer(grpprl, offset)
        start = offset + 2
        offset = start + (_OPERAND_SIZES[sprm >> 13] or 1 + grpprl[start])
        if sprm in (_DELETED, _HIDDEN, _STYLE, _FONT, _DATA_OFFSET, _SYMBOL, _ESCAPEMENT, _VERTICAL_OFFSET):
            properties[sprm] = int.from_bytes(grpprl[start:offset], "little")
    return properties


def _get_shift(properties: _Properties) -> float:
    offset = ole.to_signed_16(properties.get(_VERTICAL_OFFSET, 0))
    return SHIFTS_BY_ESCAPEMENT.get(properties.get(_ESCAPEMENT, 0), 0) + offset * HALF_POINT


def _apply_properties(base: _Properties, changes: _Properties) -> _Properties:
    properties = base | changes
    for sprm in (_HIDDEN, _DELETED):
        if changes.get(sprm, 0) & _TOGGLE_RELATIVE_TO_STYLE:
            properties[sprm] = base.get(sprm, 0) ^ changes[sprm] & 1
    return properties


def _read_styles(style_sheet: bytes) -> dict[int, _Properties]:
    """Return the character properties of each paragraph and character style, with the inherited ones."""
    if not style_sheet:
        return {}
    header_size, count, base_size = struct.unpack_from("<3H", style_sheet)
    definitions, offset = {}, 2 + header_size
    for index in range(count):
        style = style_sheet[offset + 2 : offset + 2 + read_integer(style_sheet, offset)]
        offset += 2 + len(style)
        if style and (kind := style[2] & 0xF) in (1, 2):
            start = base_size + 4 + 2 * read_integer(style, base_size)  # after the name
            if kind == 1:  # paragraph properties come first
                start += (read_integer(style, start) + 3) // 2 * 2
            grpprl = style[start + 2 : start + 2 + int.from_bytes(style[start : start + 2], "little")]
            definitions[index] = (read_integer(style, 2) >> 4, _parse_properties(grpprl))

    def resolve_style(index: int, depth: int) -> _Properties:
        if index not in definitions or depth > _MAX_STYLE_DEPTH:
            return {}
        parent_index, properties = definitions[index]
        return _apply_properties(resolve_style(parent_index, depth + 1), properties)

    return {index: resolve_style(index, 0) for index in definitions}


def _iter_font_names(font_table: bytes) -> Iterator[str]:
    offset = 4
    while offset < len(font_table):
        start, offset = offset + 40, offset + 1 + font_table[offset]
        yield font_table[start:offset].decode("utf-16-le", "replace").partition("\0")[0]


def _read_form_field(data_stream: bytes, offset: int) -> str:
    """Return the text of the check box or drop-down whose FFData follows the picture header at `offset`."""
    offset += read_integer(data_stream, offset + 4)
    flags = read_integer(data_stream, offset + 4)
    offset += 14 + 2 * read_integer(data_stream, offset + 10)  # after the name
    if (state := flags >> 2 & 0x1F) == _UNSET_FORM_STATE:
        state = read_integer(data_stream, offset)
    if flags & 3 == 1:
        return "☒" if state else "☐"
    offset += 2
    for _ in range(5):  # format, help, status and two macro names
        offset += 4 + 2 * read_integer(data_stream, offset)
    if state >= read_integer(data_stream, offset + 2):
        return ""
    offset += 6
    for _ in range(state):
        offset += 2 + 2 * read_integer(data_stream, offset)
    return data_stream[offset + 2 : offset + 2 + 2 * read_integer(data_stream, offset)].decode("utf-16-le")


def _decode_code_units(content: bytes) -> str:
    """Give each UTF-16 code unit one index, as Word's character positions do."""
    return "".join(map(chr, struct.unpack(f"<{len(content) // 2}H", content)))
