"""Views of the C structs of MuPDF's structured text, as declared in `mupdf/fitz/structured-text.h`.

PyMuPDF's binding takes about five times as long to read a glyph, hides the lines of a block, and cannot
allocate a character. PyMuPDF is pinned to one version, and a test compares these views with the binding.
A view does not keep its page alive.
"""

import sys
from collections.abc import Iterator
from ctypes import Structure, c_char, c_float, c_int, c_uint8, c_uint16, c_uint32, c_void_p, memmove, sizeof
from ctypes import addressof as get_address
from struct import Struct
from typing import Any

from pymupdf import mupdf

_BOX_FIELDS = [(name, c_float) for name in ("x0", "y0", "x1", "y1")]
_LINK_FIELDS = [("prev", c_void_p), ("next", c_void_p)]


class FontStruct(Structure):
    """The first fields of `fz_font`."""

    _fields_ = (("refs", c_int), ("name", c_char * 32))


class CharStruct(Structure):
    _fields_ = (
        ("code_point", c_int),
        ("bidi", c_uint16),
        ("flags", c_uint16),
        ("argb", c_uint32),
        ("x", c_float),  # The origin, on the baseline.
        ("y", c_float),
        ("upper_corners", c_float * 4),
        ("left_x", c_float),  # The lower corners.
        ("left_y", c_float),
        ("right_x", c_float),
        ("right_y", c_float),
        ("size", c_float),
        ("font", c_void_p),
        ("next", c_void_p),
    )

    def copy_into(self, stext: mupdf.FzStextPage) -> CharStruct:
        """Return an unlinked copy that is freed with `stext`. The caller must link it or release it."""
        address = int(mupdf.ll_fz_pool_alloc(stext.m_internal.pool, sizeof(self)))
        memmove(address, get_address(self), sizeof(self))
        FontStruct.from_address(self.font).refs += 1
        return CharStruct.from_address(address)

    def read_font_name(self) -> str:
        return _read_font_name(self.font)

    def release_font(self) -> None:
        """Call after unlinking. MuPDF releases only the fonts of the characters that remain in the page."""
        FontStruct.from_address(self.font).refs -= 1


class LineStruct(Structure):
    _fields_ = (
        ("wmode", c_uint8),
        ("flags", c_uint8),
        ("direction_x", c_float),
        ("direction_y", c_float),
        *_BOX_FIELDS,
        ("first_char", c_void_p),
        ("last_char", c_void_p),
        *_LINK_FIELDS,
    )

    def iter_chars(self) -> Iterator[CharStruct]:
        return _iter_list(CharStruct, self.first_char)


class BlockStruct(Structure):
    _fields_ = (
        ("type", c_int),
        ("id", c_int),
        *_BOX_FIELDS,
        ("first_line", c_void_p),  # This and the next two fields are the union, as in a text block.
        ("last_line", c_void_p),
        ("union_padding", c_char * 16),
        *_LINK_FIELDS,
    )

    def iter_lines(self) -> Iterator[LineStruct]:
        return _iter_list(LineStruct, self.first_line if self.type == mupdf.FZ_STEXT_BLOCK_TEXT else None)


class PageStruct(Structure):
    """The first fields of `fz_stext_page`."""

    _fields_ = (
        ("refs", c_int),
        ("pool", c_void_p),
        *_BOX_FIELDS,
        ("first_block", c_void_p),
        ("last_block", c_void_p),
    )


# An offset in this buffer is an address. Unpacking several fields at once is faster than a view.
_ADDRESS_SPACE = memoryview((c_char * sys.maxsize).from_address(0))


def _compile_layout(struct_type: type[Structure], *field_names: str) -> Struct:
    """Return the format of the scalar fields `field_names` of `struct_type`, given in ascending offset."""
    layout, end = "", 0
    for name in field_names:
        field = getattr(struct_type, name)
        layout += f"{field.offset - end}x{field.type._type_}"
        end = field.offset + field.size
    return Struct(layout)


_unpack_block = _compile_layout(BlockStruct, "type", "first_line", "next").unpack_from
_unpack_next_block = _compile_layout(BlockStruct, "next").unpack_from
_unpack_line = _compile_layout(LineStruct, "x0", "y0", "x1", "y1", "first_char", "next").unpack_from
_unpack_font = _compile_layout(CharStruct, "font").unpack_from


def view_page(stext: mupdf.FzStextPage) -> PageStruct:
    return PageStruct.from_address(stext.m_internal_value())


def iter_blocks(stext: mupdf.FzStextPage) -> Iterator[BlockStruct]:
    return _iter_list(BlockStruct, view_page(stext).first_block)


def iter_lines(stext: mupdf.FzStextPage) -> Iterator[LineStruct]:
    """Yield the lines in the order of MuPDF's plain text."""
    view = LineStruct.from_address
    for address in _list_first_lines(stext):
        while address:
            yield (line := view(address))
            address = line.next


def measure_lines(stext: mupdf.FzStextPage) -> list[tuple[float, float, str]]:
    """Return the width, the height and the first font of each line. Font names have no subset tag."""
    metrics, font_names = [], {0: ""}
    for address in _list_first_lines(stext):
        while address:
            left, top, right, bottom, first_char, address = _unpack_line(_ADDRESS_SPACE, address)
            font = first_char and _unpack_font(_ADDRESS_SPACE, first_char)[0]
            if font not in font_names:
                font_names[font] = _remove_subset_tag(_read_font_name(font))
            metrics.append((right - left, bottom - top, font_names[font]))
    return metrics


def unpack_blocks(stext: mupdf.FzStextPage, layout: Struct) -> list[Any]:
    """Return the fields of each block of `stext`, as a tuple of the given `layout`."""
    blocks, address, unpack = [], view_page(stext).first_block, layout.unpack_from
    while address:
        blocks.append(unpack(_ADDRESS_SPACE, address))
        [address] = _unpack_next_block(_ADDRESS_SPACE, address)
    return blocks


def _list_first_lines(stext: mupdf.FzStextPage) -> list[int]:
    """Return the address of the first line of each text block."""
    addresses, address = [], view_page(stext).first_block
    while address:
        block_type, first_line, address = _unpack_block(_ADDRESS_SPACE, address)
        if block_type == mupdf.FZ_STEXT_BLOCK_TEXT:
            addresses.append(first_line)
    return addresses


def _read_font_name(address: int) -> str:
    return str(FontStruct.from_address(address).name, "latin-1")


def _remove_subset_tag(font_name: str) -> str:
    return font_name[7:] if font_name[6:7] == "+" and font_name.count("+") == 1 else font_name


def link_chars(
    line: LineStruct,
    chars: list[CharStruct],
    preceding: CharStruct | None = None,
    following: int | None = None,
) -> None:
    """Make `chars` the characters of `line` between `preceding` and the address `following`."""
    for char in chars:
        if preceding is None:
            line.first_char = get_address(char)
        else:
            preceding.next = get_address(char)
        preceding = char
    if preceding is None:
        line.first_char = following
    else:
        preceding.next = following
        if following is None:
            line.last_char = get_address(preceding)


def unlink_line(stext: mupdf.FzStextPage, block: BlockStruct, line: LineStruct) -> None:
    """Remove `line`, and `block` if it has no other line."""
    for char in line.iter_chars():
        char.release_font()
    block.first_line, block.last_line = _unlink_node(line, block.first_line, block.last_line)
    if not block.first_line:
        page = view_page(stext)
        page.first_block, page.last_block = _unlink_node(block, page.first_block, page.last_block)


def _unlink_node(node: LineStruct | BlockStruct, first: int, last: int) -> tuple[int | None, int | None]:
    """Remove `node` from the list from `first` to `last`. Return the new ends of the list."""
    if node.prev:
        type(node).from_address(node.prev).next = node.next
    if node.next:
        type(node).from_address(node.next).prev = node.prev
    return first if node.prev else node.next, last if node.next else node.prev


def _iter_list[T: Structure](struct_type: type[T], address: int | None) -> Iterator[T]:
    view = struct_type.from_address
    while address:
        yield (node := view(address))
        address = node.next
