"""Edits MuPDF's structured text in place, so that both the text and the TEI layout see the result."""

import re
import string
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from pymupdf import mupdf

from blobproc_assets.derive.pdf import structs
from blobproc_assets.derive.pdf.structs import BlockStruct, CharStruct, LineStruct
from blobproc_assets.derive.pdf.text_output import print_plain_text

_ASCII = bytes(range(0x80))
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
# After the ASCII letters come the UTF-8 lead bytes of accented Latin, Greek, Cyrillic and Armenian.
_LETTER_BYTES = string.ascii_letters.encode() + bytes([*range(0xC3, 0xCB), *range(0xCE, 0xD6)])
_SHAPES = bytes.maketrans(_LETTER_BYTES + string.digits.encode(), b"a" * len(_LETTER_BYTES) + b"0" * 10)
_LINE = re.compile(".+")


@dataclass(slots=True, eq=False)
class Glyph:
    character: str
    left: float
    """Measured along the direction of the line, like `right`."""
    right: float
    size: float
    struct: CharStruct

    @property
    def is_synthetic(self) -> bool:
        """Whether this is a space that MuPDF inferred from a gap."""
        return bool(self.struct.flags & mupdf.FZ_STEXT_SYNTHETIC)

    @property
    def is_invisible(self) -> bool:
        """Whether the glyph is neither filled nor stroked, as in the text layer of a scan."""
        return not self.struct.flags & (mupdf.FZ_STEXT_FILLED | mupdf.FZ_STEXT_STROKED)

    @property
    def font_name(self) -> str:
        return self.struct.read_font_name()

    def set_character(self, character: str) -> None:
        self.character, self.struct.code_point = character, ord(character)


@dataclass(slots=True)
class GlyphRange:
    """Consecutive glyphs of one line."""

    glyphs: list[Glyph]
    line: LineStruct
    preceding: CharStruct | None = None


class PageEditor:
    """Addresses glyphs by their offset in `text`. An edit shifts later offsets, so edit from the end."""

    def __init__(self, stext: mupdf.FzStextPage, text: str) -> None:
        self.stext = stext
        self._blocks: list[BlockStruct] = []
        self._is_stale = False
        self._set_text(text)

    def refresh(self) -> None:
        """Update `text` after edits."""
        if self._is_stale:
            self._set_text(print_plain_text(self.stext))
            self._is_stale = False

    def mark_stale(self) -> None:
        """Call after changing characters without `replace_glyphs`."""
        self._is_stale = True

    def find_shape(self, pattern: bytes) -> list[int]:
        """Return the offsets of `pattern` in `shape`, last first. A rare first byte makes this fast."""
        offsets, offset = [], len(self.shape)
        while (offset := self.shape.rfind(pattern, 0, offset)) >= 0:
            offsets.append(offset)
        return offsets

    def find_matches(self, pattern: re.Pattern[str]) -> list[re.Match[str]]:
        """Return the matches of `pattern` in `text`, last first."""
        return list(pattern.finditer(self.text))[::-1]

    def get_line_span(self, offset: int) -> tuple[int, int]:
        return self.text.rfind("\n", 0, offset) + 1, self.text.find("\n", offset)

    def list_lines(self) -> list[tuple[int, int, LineStruct]]:
        """Return the start offset, end offset and struct of every line, last first."""
        lines = zip(_LINE.finditer(self.text), structs.iter_lines(self.stext), strict=False)
        return [(*match.span(), line) for match, line in lines][::-1]

    def get_line(self, offset: int) -> LineStruct | None:
        """Return the line at `offset`, or None if glyphs that map to newlines hide its position."""
        return self._locate_line(offset)[1]

    def read_glyphs(self, start: int, end: int, line: LineStruct | None = None) -> GlyphRange:
        """Return the glyphs of `text[start:end]` within one line, or none if `text` does not match them."""
        if not (line := line or self.get_line(start)):
            return GlyphRange([], LineStruct())
        view, address, preceding = CharStruct.from_address, line.first_char, None
        for _ in range(start - self.text.rfind("\n", 0, start) - 1):
            if address:
                address = (preceding := view(address)).next
        glyphs, dx, dy = [], line.direction_x, line.direction_y
        for character in self.text[start:end]:
            if not address or (char := view(address)).code_point != ord(character):
                return GlyphRange([], line)
            if dx == 1:
                left = char.x
                right = left + char.right_x - char.left_x
            else:
                left = char.x * dx + char.y * dy
                right = left + (char.right_x - char.left_x) * dx + (char.right_y - char.left_y) * dy
            glyphs.append(Glyph(character, left, right, char.size or 1.0, char))
            address = char.next
        return GlyphRange(glyphs, line, preceding)

    def read_around(self, start: int, end: int, margin: int) -> GlyphRange:
        """Return the glyphs from `start` to `end`, and up to `margin` more of their line on each side."""
        line_start, line_end = self.get_line_span(start)
        return self.read_glyphs(max(line_start, start - margin), min(line_end, end + margin))

    def create_glyph(self, character: str, template: Glyph) -> Glyph:
        """Return a glyph for `replace_glyphs`, with the font and the position of `template`."""
        struct = template.struct.copy_into(self.stext)
        struct.code_point = ord(character)
        return Glyph(character, template.left, template.left, template.size, struct)

    def replace_glyphs(self, original: GlyphRange, glyphs: list[Glyph]) -> None:
        """Put `glyphs` in place of `original`. The line must keep at least one glyph."""
        if not original.glyphs:
            return
        for glyph in set(original.glyphs).difference(glyphs):
            glyph.struct.release_font()
        following = original.glyphs[-1].struct.next
        structs.link_chars(original.line, [glyph.struct for glyph in glyphs], original.preceding, following)
        self._is_stale = True

    def remove_lines(self, offsets: Collection[int]) -> None:
        """Remove the lines at `offsets`, then refresh."""
        line_starts = {self.get_line_span(offset)[0] for offset in offsets}
        for block, line in list(map(self._locate_line, line_starts)):
            if block and line:
                structs.unlink_line(self.stext, block, line)
        self._blocks, self._is_stale = [], True
        self.refresh()

    def _locate_line(self, offset: int) -> tuple[BlockStruct | None, LineStruct | None]:
        self._blocks = self._blocks or list(structs.iter_blocks(self.stext))
        block_index = self.shape.count(b"\n\n", 0, offset)
        if block_index >= len(self._blocks):
            return None, None
        block = self._blocks[block_index]
        block_start = self.shape.rfind(b"\n\n", 0, offset) + 2 if block_index else 0
        line_index = self.shape.count(b"\n", block_start, offset)
        return block, next(islice(block.iter_lines(), line_index, None), None)

    def _set_text(self, text: str) -> None:
        utf8_bytes = text.encode()
        self.text = text
        self.shape = utf8_bytes.translate(_SHAPES, _CONTINUATION_BYTES)
        """One byte for each character of `text`: `a` for a letter, `0` for a digit."""
        self.non_ascii = "" if text.isascii() else "".join(set(utf8_bytes.translate(None, _ASCII).decode()))
        """The distinct non-ASCII characters of `text`, in an order that differs between processes."""
