"""Parses MuPDF's structured text into lines of styled text.

MuPDF's HTML output has the styled runs of each line, and its structs have the size and the full font name.
Reading both costs less than half as much as `extractDICT`.
"""

import html
import re
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from weakref import WeakValueDictionary

from pymupdf import mupdf

from blobproc_assets.derive.blocks import Table
from blobproc_assets.derive.misread_bullets import find_misread_bullets
from blobproc_assets.derive.pdf.geometry import Box
from blobproc_assets.derive.pdf.script_normalization import decode_private_use, reorder_vowel_signs
from blobproc_assets.derive.pdf.structs import measure_lines
from blobproc_assets.derive.pdf.text_output import print_to_string
from blobproc_assets.derive.text_normalization import LOOSE_ACCENTS, compose_accents, normalize_text

# The tags and the text. A font name is not escaped: it can contain quotes, brackets and newlines.
_SPAN = r'([^"]*+"[^"]*+(?:"(?!>)[^"]*+)*+)">([^<]*+)'
_HTML_SPAN = re.compile(f"</span>{_SPAN}")
# Top, left, the first span, and the markup of any others. Most lines have one span.
_HTML_LINE = re.compile(
    r'<p style="top:([^p]*+)pt;left:([^p]*+)[^>]*+>'
    rf'(?:</p>|{_SPAN}(?:</span></p>|([^"\n]*+".*+(?:(?<!</p>)\n.*+)*+)|))'
)
_ENTITY = re.compile(r"(&[^;]*;)")
_HTML_FONT = re.compile(r"font-family:([^,]*).*font-size:([\d.]+)pt;color:#(\w+)")
# MuPDF detects emphasis from font flags and the words "Bold" and "Italic". Font names use many more.
_BOLD_FONT_NAME = re.compile(
    r"(?i:bold|black|heavy|demi|medi|semib)|[-.](?:B|Bd|Md|Sb|Hv)I?t?\b|BX|T[BZ]I?$|CMB\d"
)
_ITALIC_FONT_NAME = re.compile(r"(?i:ital|obli)|It\b|[-.]B?I\b|(?:CM|SF)(?:BX)?(?:TI|SL)|TB?I$")
# Chinese typesetting prints Latin letters, digits and brackets in full-width forms.
_FULL_WIDTH_TO_ASCII = {
    ord(narrow) + 0xFEE0: narrow for narrow in string.ascii_letters + string.digits + "[]."
}
_INDIC = re.compile(r"[\u0900-\u0dff]")
# Decoding changes none of these. Most Latin, Greek and Cyrillic text, and most formulas, have no others.
_PLAIN_TEXT = re.compile(r"[ -_a-~°±\xc0-\u024f\u0388-\u0482\u2012-\u2027\u2030-\u205e\u2190-\u2328]*+")
_OCR_FONT = "GlyphLessFont"  # Tesseract's
BLACK = "000000"
SCRIPT_SIZE_RATIO = 0.85  # maximum font size of a superscript, relative to the adjacent text
_MIN_SCALED_SIZE = 2  # Bitmap fonts and some OCR layers have a size of about 1 and scaled glyphs.
_LINE_HEIGHT_RATIO = 1.2  # a line's height in font sizes
_ASCENT_RATIO = 0.8  # MuPDF's HTML puts a line's top this many font sizes above its baseline.


@dataclass(frozen=True, slots=True, eq=False, weakref_slot=True)
class Style:
    """A text style. `Style.intern` deduplicates instances, so equality and hashing are by identity."""

    font: str
    size: float
    bold: bool
    italic: bool
    color: str
    superscript: bool

    @classmethod
    def intern(
        cls,
        font: str,
        size: float,
        bold: bool = False,
        italic: bool = False,
        color: str = BLACK,
        superscript: bool = False,
    ) -> Style:
        fields = (font, size, bold, italic, color, superscript)
        return _interned_styles.get(fields) or _interned_styles.setdefault(fields, cls(*fields))

    def with_size(self, size: float) -> Style:
        return Style.intern(self.font, size, self.bold, self.italic, self.color, self.superscript)

    def as_superscript(self, superscript: bool = True) -> Style:
        return Style.intern(self.font, self.size, self.bold, self.italic, self.color, superscript)

    @property
    def emphasis(self) -> tuple[bool, bool]:
        return self.bold, self.italic


_interned_styles: WeakValueDictionary[tuple[object, ...], Style] = WeakValueDictionary()
StyledRun = tuple[str, Style]


@dataclass(slots=True, eq=False)
class StyledLine:
    """One line of text. Not frozen, because that triples the construction cost."""

    text: str
    runs: list[StyledRun]
    style: Style  # of most of its characters
    left: float
    right: float
    y: float  # the baseline, down from the top of the page
    page: int
    source_index: int = 0  # among the lines of the structured text


@dataclass(frozen=True, slots=True)
class TableRegion:
    """A table and its position. `lines` are the members of `PageLayout.lines` that its cells contain."""

    table: Table
    lines: list[StyledLine]
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True, slots=True)
class PlotRegion:
    """A plot or a diagram: its labels, and the bounds of its paths."""

    lines: list[StyledLine]
    box: Box


@dataclass(frozen=True, slots=True)
class PageLayout:
    number: int
    width: float
    height: float
    lines: list[StyledLine]  # horizontal, in content stream order
    rotated_text: list[str]  # margin stamps, rotated tables and axis labels
    tables: list[TableRegion] = field(default_factory=list)
    plots: list[PlotRegion] = field(default_factory=list)
    """`read_page_layout` omits their labels from `lines`."""


def read_page(stext: mupdf.FzStextPage, number: int) -> PageLayout:
    markup = print_to_string(mupdf.ll_fz_print_stext_page_as_html, stext, number)
    metrics = measure_lines(stext)
    lines, rotated_text, has_scaled_glyphs = [], [], False
    for index, ((top, left, tags, text, other_spans), (width, height, font_name)) in enumerate(
        zip(_HTML_LINE.findall(markup), metrics, strict=False)
    ):
        style = _parse_style(tags, font_name)
        y = float(top) + _ASCENT_RATIO * style.size
        if not other_spans:
            text = (_decode_html(text) if "&" in text else text).rstrip()
            runs, text = [(text, style)], text.lstrip()  # Leading spaces are the indentation of code.
        elif runs := _parse_runs([(tags, text), *_HTML_SPAN.findall(other_spans)], font_name):
            text, style = "".join([run[0] for run in runs]).strip(), find_dominant_style(runs)
            if runs[0][1].size < SCRIPT_SIZE_RATIO * style.size and len(runs[0][0]) < 12:
                # MuPDF measures height from the first character, and so misses every superscript here.
                runs = [
                    (part, run_style.as_superscript(run_style.size < SCRIPT_SIZE_RATIO * style.size))
                    for part, run_style in runs
                ]
                y += 0.35 * style.size
        else:
            continue
        x, width = float(left), int(width)
        if style.size < _MIN_SCALED_SIZE and width > int(height) > 5:
            style = style.with_size(int(height) / _LINE_HEIGHT_RATIO)
            runs, has_scaled_glyphs = [(text, style)], True
        if width < 3 * style.size and len(text) > 3 and int(height) > max(width, 1.5 * style.size):
            rotated_text.append(text)
        elif text:
            lines.append(StyledLine(text, runs, style, x, x + width, y, number, index))
    is_recognized = any(_OCR_FONT in font_name for font_name in {font_name for _, _, font_name in metrics})
    if has_scaled_glyphs or is_recognized:
        _equalize_sizes(lines)
    if is_recognized:
        _restore_bullets(lines)
    if _INDIC.search("".join([line.text for line in lines if not line.text.isascii()])):
        _reorder_vowel_signs(lines)
    box = stext.m_internal.mediabox
    return PageLayout(number, box.x1 - box.x0, box.y1 - box.y0, lines, rotated_text)


def _equalize_sizes(lines: list[StyledLine]) -> None:
    """Round the font sizes of `lines` to the most common ones. OCR estimates them for each line."""
    lengths: Counter[float] = Counter()
    for line in lines:
        lengths[line.style.size] += len(line.text)
    sizes: dict[float, float] = {}
    for size, _ in lengths.most_common(50):
        sizes[size] = next((other for other in sizes.values() if abs(size - other) < 0.16 * other), size)
    for line in lines:
        line.style = line.style.with_size(sizes.get(line.style.size, line.style.size))
        line.runs = [
            (text, style if style.superscript else style.with_size(line.style.size))
            for text, style in line.runs
        ]


def _restore_bullets(lines: list[StyledLine]) -> None:
    for index in find_misread_bullets([line.text for line in lines]):
        line = lines[index]
        mark, (first_text, style) = line.text[0], line.runs[0]
        line.text, line.runs[0] = "•" + line.text[1:], (first_text.replace(mark, "•", 1), style)


def _reorder_vowel_signs(lines: list[StyledLine]) -> None:
    """Convert `lines` to logical order. One line is too short to show which order a page has."""
    texts = iter(
        reorder_vowel_signs("\n".join([text for line in lines for text, _ in line.runs])).split("\n")
    )
    for line in lines:
        line.runs = [(next(texts), style) for _, style in line.runs]
        line.text = "".join([text for text, _ in line.runs]).strip()


def find_dominant_style(runs: Sequence[StyledRun]) -> Style:
    """Return the style of most characters in `runs`, ignoring small capitals and superscripts."""
    if len(runs) == 1:
        return runs[0][1]
    lengths: dict[Style, int] = {}
    for text, style in runs:
        lengths[style] = lengths.get(style, 0) + (1 if style.superscript else len(text))
    dominant = max(lengths, key=lengths.__getitem__)
    for text, style in runs[:3]:
        if dominant.size < style.size < 1.6 * dominant.size and (text.isupper() or len(text) > 1):
            dominant_text = "".join([part for part, run_style in runs if run_style == dominant])
            if dominant_text.isupper() or not any(map(str.isalpha, dominant_text)):
                return style
    return dominant


def _parse_runs(spans: list[tuple[str, str]], font_name: str) -> list[StyledRun]:
    """Merge HTML `spans` into runs.

    `font_name` is the first character's full font name, and also applies to later spans of the same style.
    """
    runs: list[StyledRun] = []
    first_style = previous_style = None
    accent = ""
    for tags, raw_text in spans:
        text, accent = accent + raw_text, ""
        if text == " " and runs:  # Tagged TeX output sets every space in a font of its own.
            runs[-1], previous_style = (runs[-1][0] + text, runs[-1][1]), None
            continue
        if "&" in text:
            text = _decode_html(text)
            if text in LOOSE_ACCENTS and "<sup>" in tags:  # TeX raises it over the capital that follows.
                accent = raw_text
                continue
        style = _parse_style(tags, "")
        if style == previous_style:  # MuPDF opened a new span, so this is another face of the same family.
            font_name = ""
        first_style, previous_style = first_style or style, style
        if font_name and style == first_style:
            style = _parse_style(tags, font_name)
        if runs and (text.isspace() or style == runs[-1][1]):
            runs[-1] = (runs[-1][0] + text, runs[-1][1])
        elif text.strip():
            runs.append((text, style))
    if accent and runs and runs[-1][0][-1].isdigit():  # a degree sign or a prime
        runs.append((text, _parse_style(tags, "")))
    return runs


_unescape_entity = lru_cache(maxsize=4096)(html.unescape)


@lru_cache(maxsize=1024)  # Formulas and tables repeat their symbols, each in a span of its own.
def _decode_html(text: str) -> str:
    parts = _ENTITY.split(text)
    parts[1::2] = map(_unescape_entity, parts[1::2])
    if _PLAIN_TEXT.fullmatch(decoded_text := "".join(parts)):
        return decoded_text
    if "&#xf" in text:
        decoded_text = decode_private_use(decoded_text)
    decoded_text = compose_accents(normalize_text(decoded_text)).replace("\n", " ")
    return decoded_text.translate(_FULL_WIDTH_TO_ASCII) if "&#xff" in text else decoded_text


@lru_cache(maxsize=4096)
def _parse_style(tags: str, font_name: str) -> Style:
    font = _HTML_FONT.search(tags)
    family, size, color = font.groups() if font else ("", "0", "")
    is_bold, is_italic = _detect_emphasis(family, font_name)
    return Style.intern(
        font=family.partition("+")[0],
        size=max(float(size), 1.0),
        bold=is_bold or "<b>" in tags,
        italic=is_italic or "<i>" in tags,
        color=_normalize_color(color),
        superscript="<sup>" in tags,
    )


@lru_cache(maxsize=256)  # Font expansion gives one face in dozens of sizes.
def _detect_emphasis(family: str, font_name: str) -> tuple[bool, bool]:
    return (
        bool(_BOLD_FONT_NAME.search(font_name) or _BOLD_FONT_NAME.search(family)),
        bool(_ITALIC_FONT_NAME.search(font_name) or _ITALIC_FONT_NAME.search(family)),
    )


def _normalize_color(color: str) -> str:
    """Map dark greys to `BLACK`, because their values vary between lines of the same style."""
    return BLACK if max(color[::2], default="0") < "4" else color


def is_same_size(first: Style, second: Style) -> bool:
    """Return whether two font sizes match. Font expansion scales lines by up to 2% in each direction."""
    return abs(first.size - second.size) <= 0.042 * first.size


def is_same_style(first: Style, second: Style) -> bool:
    """Return whether two styles have the same font, emphasis, color and size."""
    return first is second or (
        first.font == second.font
        and first.bold == second.bold
        and first.italic == second.italic
        and first.color == second.color
        and is_same_size(first, second)
    )
