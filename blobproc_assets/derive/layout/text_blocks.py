"""Groups rows into blocks: paragraphs, headings and captions, split at column boundaries."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from blobproc_assets.derive.blocks import Table
from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.entries import ends_index_entry, starts_term
from blobproc_assets.derive.layout.lines import (
    PlotRegion,
    Style,
    StyledLine,
    TableRegion,
    find_dominant_style,
    is_same_size,
    is_same_style,
)
from blobproc_assets.derive.layout.monospace import (
    CONSOLE_LINE,
    find_monospaced_fonts,
    is_monospaced,
    is_source_code,
)
from blobproc_assets.derive.layout.rows import WIDE_GAP
from blobproc_assets.derive.layout.text_flow import (
    count_letters,
    ends_sentence,
    is_ideograph,
    is_right_to_left,
)

LARGE_SIZE_RATIO = 1.08  # of the body text
_MIN_TEXT_RATIO = 0.2  # A document with less proportional text is typewritten, or a listing.

_SUBSECTION = re.compile(r"\d+\.\d+\.?\s+[A-Z]")


@dataclass(slots=True, eq=False)
class TextBlock:
    lines: list[StyledLine]
    text: str  # includes newlines
    style: Style
    left: float
    right: float
    top: float  # baseline of the first line
    bottom: float  # baseline of the last line
    page: int
    is_prose: bool  # running text, as opposed to table cells, formulas and labels
    table: Table | None = None  # if set, `lines` are the text of its cells
    is_plot: bool = False  # if set, `lines` are its labels

    @classmethod
    def from_lines(cls, lines: list[StyledLine]) -> TextBlock:
        first_line, last_line = lines[0], lines[-1]
        if first_line is last_line:
            text, style, left, right = first_line.text, first_line.style, first_line.left, first_line.right
        else:
            text, style = "\n".join([line.text for line in lines]), lines[1].style
            if not is_same_style(style, first_line.style):
                style = find_dominant_style([(line.text, line.style) for line in lines[:6]])
            left, right = min([line.left for line in lines]), max([line.right for line in lines])
        is_prose = _is_prose(text, len(lines))
        return cls(lines, text, style, left, right, first_line.y, last_line.y, first_line.page, is_prose)

    @classmethod
    def from_table(cls, region: TableRegion) -> TextBlock:
        baselines = [line.y for line in region.lines]
        return replace(
            cls.from_lines(region.lines),
            left=region.left,
            right=region.right,
            top=min(baselines),
            bottom=max(baselines),
            is_prose=False,
            table=region.table,
        )

    @classmethod
    def from_plot(cls, region: PlotRegion) -> TextBlock:
        left, top, right, bottom = region.box
        block = cls.from_lines(region.lines)
        top += block.style.size
        return replace(block, left=left, right=right, top=top, bottom=bottom, is_prose=False, is_plot=True)

    @property
    def indent(self) -> float:
        """The start of the first line. It increases in the direction of writing."""
        return -self.lines[0].right if is_right_to_left(self.text) else self.lines[0].left

    @property
    def width(self) -> float:
        return self.right - self.left

    def overlaps(self, other: TextBlock | StyledLine) -> bool:
        """Return whether this block and `other` overlap horizontally."""
        return self.left < other.right and other.left < self.right

    def is_below(self, other: TextBlock) -> bool:
        """Return whether this block is lower than `other` in the same column."""
        return self.page == other.page and self.top > other.bottom and self.overlaps(other)

    def is_next_line_of(self, other: TextBlock) -> bool:
        return self.is_below(other) and self.top - other.bottom < 1.7 * self.style.size


def remove_lines(blocks: Sequence[TextBlock], lines: set[StyledLine]) -> list[TextBlock]:
    """Return `blocks` without `lines`. Blocks that become empty are dropped."""
    remaining_blocks = []
    for block in blocks:
        if lines.isdisjoint(block.lines):
            remaining_blocks.append(block)
        elif remaining_lines := [line for line in block.lines if line not in lines]:
            remaining_blocks.append(TextBlock.from_lines(remaining_lines))
    return remaining_blocks


def _is_prose(text: str, line_count: int) -> bool:
    if len(text) < 45 or len(text) < 22 * line_count or text.count("\t") > 2 * line_count:
        return False
    sample = text[:150:3]
    return count_letters(sample) > 0.55 * len(sample)


@dataclass(frozen=True, slots=True)
class Typography:
    body: Style
    line_spacings: dict[int, float]  # most common distance between baselines, by rounded font size
    code_fonts: frozenset[str]  # the monospaced fonts, unless the document is typewritten

    def get_line_spacing(self, style: Style) -> float:
        return self.line_spacings.get(round(style.size), 1.3 * style.size)


def measure_typography(rows: Sequence[StyledLine]) -> Typography:
    """Return the body style and line spacings of `rows`.

    Only the first two thirds of a long document determine the body style, because a reference list can be
    longer than the article.
    """
    lengths: dict[Style, int] = defaultdict(int)
    for row in rows[: max(2 * len(rows) // 3, 120)]:
        lengths[row.style] += len(row.text) if len(row.text) > 30 else len(row.text) // 4
    code_fonts = find_monospaced_fonts(rows)
    text_lengths = {style: length for style, length in lengths.items() if style.font not in code_fonts}
    if sum(text_lengths.values()) > _MIN_TEXT_RATIO * sum(lengths.values()):
        lengths = text_lengths
    elif not is_source_code(rows):
        code_fonts = frozenset()
    common_styles = sorted(lengths, key=lengths.__getitem__, reverse=True)[:12]
    body_style = max(
        common_styles,
        key=lambda style: sum(
            lengths[other_style] for other_style in common_styles if is_same_style(style, other_style)
        ),
        default=Style.intern("", 10),
    )
    stride = 1 if len(rows) < 500 else 3
    distance_counts = Counter(
        (round(row.style.size), round(row.y - previous.y))
        for previous, row in islice(pairwise(rows), 0, None, stride)
        if len(previous.text) > 30 and 0.9 * row.style.size < row.y - previous.y < 3 * row.style.size
    )
    return Typography(
        body_style,
        {
            size: baseline_distance
            for (size, baseline_distance), count in distance_counts.most_common()[::-1]
            if count * stride > 3
        },
        code_fonts,
    )


def group_blocks(rows: Sequence[StyledLine], typography: Typography) -> list[TextBlock]:
    blocks: list[TextBlock] = []
    lines: list[StyledLine] = []
    right, is_code, code_fonts = 0.0, False, typography.code_fonts
    for row in rows:
        # Every line of a listing ends with a hard break.
        follows_code, is_code = is_code, row.style.font in code_fonts and is_monospaced(row, code_fonts)
        if lines and (
            _is_block_break(lines, row, typography)
            or (not (is_code and follows_code) and _starts_paragraph(lines, row, right, typography.body))
        ):
            blocks.append(TextBlock.from_lines(lines))
            lines, right = [], 0.0
        lines.append(row)
        if row.right > right:
            right = row.right
    return [*blocks, TextBlock.from_lines(lines)] if lines else blocks


def _is_block_break(lines: list[StyledLine], row: StyledLine, typography: Typography) -> bool:
    """Return whether a gap or a style change separates `row` from the preceding `lines`."""
    last_line = lines[-1]
    size, baseline_distance = row.style.size, row.y - last_line.y
    if (
        baseline_distance < 0.5 * size
        or row.page != last_line.page
        or row.left > last_line.right
        or row.right < last_line.left - 2 * size
    ):
        return True
    line_spacing = (
        last_line.y - lines[-2].y
        if len(lines) > 1
        else max(typography.get_line_spacing(row.style), 1.2 * size)
    )
    if baseline_distance > line_spacing + 0.3 * size and not (
        len(lines) == 1 and baseline_distance < 2.6 * size and _is_continuation(last_line, row)
    ):
        return True
    if row.style is last_line.style:
        return False
    if typography.code_fonts and _borders_code(lines, row, typography.code_fonts):
        return True
    if not is_same_size(row.style, last_line.style):  # A run-in heading or a URL can fill most of a line.
        return not _wraps_in_style(last_line, row)
    if is_same_style(row.style, last_line.style) or is_same_style(row.runs[0][1], last_line.runs[-1][1]):
        return False
    if _continues_hanging_indent(lines, row):
        return False
    ends_heading = len(lines) < 4 and is_same_style(lines[0].runs[0][1], last_line.runs[-1][1])
    return not row.text[0].islower() and (ends_heading or ends_sentence(last_line.text))


def _borders_code(lines: list[StyledLine], row: StyledLine, fonts: frozenset[str]) -> bool:
    """Return whether `row` is the first line of a listing after its introduction, or the text after one."""
    last_line = lines[-1]
    if is_monospaced(row, fonts):
        is_introduced = (last_line.text[-1] == ":" and "//" not in row.text[:8]) or CONSOLE_LINE.match(
            row.text
        )
        return bool(is_introduced) and not is_monospaced(last_line, fonts)
    return (
        (row.left < lines[0].left - row.style.size or bool(CONSOLE_LINE.match(lines[0].text)))
        and row.style.font not in fonts
        and is_monospaced(lines[0], fonts)
        and is_monospaced(last_line, fonts)
    )


def _wraps_in_style(line: StyledLine, row: StyledLine) -> bool:
    """Return whether `line` is full, and it or the next `row` has words in the main style of the other."""
    first_text, first_style = row.runs[0]
    return (
        line.right > row.right - row.style.size
        and (
            any(len(text) > 3 and is_same_style(style, row.style) for text, style in line.runs)
            or (len(first_text) > 3 and first_text[0].islower() and is_same_style(first_style, line.style))
        )
        and not lexicon.CAPTION.match(row.text)
    )


def _continues_hanging_indent(lines: list[StyledLine], row: StyledLine) -> bool:
    """Return whether `row` wraps an entry of a bibliography or list, whose style can change on any line."""
    first_line, last_line, size = lines[0], lines[-1], row.style.size
    return (
        0.5 * size < row.left - first_line.left < 4 * size
        and (len(lines) == 1 or abs(row.left - last_line.left) < 1)
        and last_line.right > max(first_line.right, row.right) - 3 * size
        and len(last_line.text) > 30
        and row.style.bold == last_line.style.bold
    )


def _is_continuation(last_line: StyledLine, row: StyledLine) -> bool:
    """Return whether `row` continues the sentence of `last_line`, despite wider line spacing."""
    if is_ideograph(last_line.text[-1]) or last_line.text[-1] in "，、":
        is_full = len(last_line.text) > 20 and last_line.right > row.right - row.style.size
        return is_full and row.left < last_line.left + 1
    return (
        row.text[0].islower()
        and len(last_line.text) > 45
        and last_line.text[-1] != "."
        and abs(last_line.right - row.right) < 60
    )


def _starts_paragraph(lines: list[StyledLine], row: StyledLine, right: float, body_style: Style) -> bool:
    """Return whether `row` starts a paragraph after `lines`, whose right edge is `right`."""
    last_line, size = lines[-1], row.style.size
    free_width = max(right, row.right) - last_line.right
    if (label := lexicon.ITEM_LABEL.match(row.text)) and _starts_item(lines, row, label, free_width):
        return True
    if last_line.text[-1].isdigit() and ends_index_entry(last_line, row, free_width):
        return True
    if row.text[0].islower():
        has_other_font = row.runs[0][1].font != last_line.runs[-1][1].font
        return (has_other_font or free_width > 4 * size) and starts_term(lines, row, free_width)
    if (_starts_note(row) and _starts_note(lines[0])) or lexicon.ends_with_leader(last_line.text):
        return True
    if free_width > size and size < 1.3 * body_style.size and _is_hard_line_break(last_line, row, free_width):
        return True
    if len(lines) < 3 and (
        _SUBSECTION.match(row.text) or (len(last_line.text) < 32 and lexicon.SECTION.match(last_line.text))
    ):
        return True  # consecutive headings
    is_terminated = last_line.text[-1] in '.!?:)]”"。0123456789'
    if _ends_hanging_indent(lines, row) and (is_terminated or free_width > 4 * size):
        return True
    if not is_terminated:
        return False
    is_indented = row.left > last_line.left + 0.6 * size and (len(lines) > 1 or free_width > size)
    starts_bold = last_line.text[-1] == "." and row.runs[0][1].bold and not last_line.runs[-1][1].bold
    return is_indented or starts_bold or (free_width > size and bool(lexicon.CAPTION.match(row.text)))


def _ends_hanging_indent(lines: list[StyledLine], row: StyledLine) -> bool:
    """Return whether `row` returns to the margin after an indented line that did not start the paragraph."""
    return len(lines) > 1 and 0.5 < (lines[-1].left - row.left) / row.style.size < 5


def _starts_item(lines: list[StyledLine], row: StyledLine, label: re.Match[str], free_width: float) -> bool:
    """Return whether the `label` of `row` starts a list item. A number can also be part of a sentence."""
    size = row.style.size
    if not (label["number"] or label["dash"]) or label[0][-1] == WIDE_GAP:
        return True
    follows_item = row.left < lines[0].left + 0.7 * size and lexicon.ITEM_LABEL.match(lines[0].text)
    return bool(follows_item) or free_width > 4 * size or lines[-1].text[-1] == ":"


def _starts_note(row: StyledLine) -> bool:
    label = lexicon.NOTE_LABEL.match(row.text)
    return label is not None and (
        label[0][-1] == WIDE_GAP or row.runs[0][1].superscript or row.text[0] in lexicon.SUPERSCRIPT_DIGITS
    )


def _is_hard_line_break(last_line: StyledLine, row: StyledLine, free_width: float) -> bool:
    """Return whether the first word of `row` would fit in the `free_width` after `last_line`.

    Centred bold headings are exempt, because they wrap at arbitrary widths.
    """
    first_word_width = len(row.text.split(None, 1)[0]) * (row.right - row.left) / len(row.text)
    is_centred = abs(row.left + row.right - last_line.left - last_line.right) < row.style.size
    return free_width > first_word_width + 2 * row.style.size and not (
        is_centred and row.style.bold and last_line.style.bold
    )
