"""Rejects candidates that are charts, formulas, tables of contents, front matter or columns of prose."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from blobproc_assets.derive.blocks import Table
from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import StyledLine
from blobproc_assets.derive.layout.tables.fragments import TextRow, group_rows, is_value
from blobproc_assets.derive.layout.tables.page_index import Candidate, PageIndex, Ruling, is_list_label
from blobproc_assets.derive.layout.tables.rules import Rule, select_rules
from blobproc_assets.derive.layout.text_flow import ends_sentence

_MATH = re.compile(r"[=∑∫∏∂√∈∀∃∧∨∩∪⊂⊆⊢⊕⊗→⇒⟨⟩⟦⟧{}|\u239b-\u23b3\ufffd\U0001d400-\U0001d7ff]|^[+,.]$")
_MATH_FONT = re.compile(r"CM(?:MI|SY|EX)|Math|MT(?:MI|SY|EX)|[tp]x(?:mi|sy|ex)", re.IGNORECASE)
_TICK_LABEL = re.compile(r"[$€£]?([-−]?\d[\d,]*(?:\.\d+)?) ?%?")
_LETTER = re.compile(r"[^\W\d_]")
_EMAIL = re.compile(r"\S@\w[\w-]*\.\w")
# "Summary", which `lexicon.ABSTRACT` also matches, is a common heading of a column.
_ABSTRACT_HEADING = re.compile(r"(?i)a ?b ?s ?t ?r ?a ?c ?t")
_PAGE_HEADING = re.compile(r"(?i)p[aá]g|seite|стр")
_MAX_MATH_RATIOS = {Ruling.NONE: 0.15, Ruling.HORIZONTAL: 0.4, Ruling.GRID: 0.8}
_MIN_TICK_COUNT = 4
_PROSE_CELL_CHARS = 60
_SHORT_CELL_CHARS = 30


class _Content(NamedTuple):
    row_count: int  # of the rows with any text
    full_rows: list[list[str]]  # the texts of each row that has several
    fill_ratio: float  # of the cells in rows with any text


def is_chart(candidate: Candidate, page: PageIndex) -> bool:
    """Return whether the left edge of `candidate` has the labels of a vertical axis."""
    if candidate.has_table_caption:
        return False
    box, size = candidate.box, candidate.lines[0].style.size
    fragments = page.select(box.left - 2 * size, box.top - size, box.left + 3 * size, box.bottom + size)
    ticks = _parse_ticks(fragment.text for fragment in fragments)
    if len(ticks) < _MIN_TICK_COUNT:
        return False
    steps = _compute_steps(ticks)
    [(step, step_count)] = Counter(steps).most_common(1)
    # Years and ranks count down too, but by one.
    is_axis = step > 0 and (step != 1 or ticks[-1] == 0)
    return is_axis and step_count >= max(_MIN_TICK_COUNT - 1, 0.6 * len(steps))


def is_figure_or_formula(candidate: Candidate, page: PageIndex) -> bool:
    """Return whether `candidate` can be rejected before its cells are built."""
    if candidate.has_table_caption:
        return False
    # The cells of a ruled table may contain symbols that are drawn as curves.
    max_curve_count = len(candidate.lines) if candidate.ruling else 1
    return (
        (candidate.has_figure_caption and not candidate.ruling)
        or page.drawing.has_more_curves(candidate.box, max_curve_count)
        or _is_formula(candidate, page)
        or _has_overlapping_text(candidate, page)
    )


def is_formula_row(row: TextRow) -> bool:
    """Return whether at least half of `row` has mathematical symbols."""
    return 2 * sum([_is_math(fragment.line) for fragment in row]) >= len(row)


def is_table(table: Table, candidate: Candidate, page: PageIndex) -> bool:
    """The more rules `candidate` has, the less regular its text needs to be. A caption almost suffices.

    `candidate` must have passed `is_figure_or_formula`.
    """
    content = _measure_content(table)
    if content.row_count < 2 or not content.full_rows:
        return False
    has_curves = page.drawing.has_more_curves(candidate.box, 1)
    if candidate.has_table_caption:
        return _is_regular_near_caption(content, candidate) and (content.fill_ratio > 0.4 or not has_curves)
    is_figure = (has_curves and content.fill_ratio <= 0.8) or (
        candidate.has_figure_caption and content.fill_ratio < 0.85
    )
    if is_figure or _is_scattered_labels(table, candidate) or _is_contents(content.full_rows):
        return False
    if candidate.ruling is Ruling.GRID:
        return content.fill_ratio > 0.5 or _is_blank_form(table)
    is_regular = _has_regular_columns(table, content, candidate, page)
    return is_regular and not _is_front_matter(content.full_rows, candidate)


def _parse_ticks(texts: Iterable[str]) -> list[float]:
    matches = filter(None, map(_TICK_LABEL.fullmatch, texts))
    return [float(match[1].replace(",", "").replace("−", "-")) for match in matches]


def _compute_steps(ticks: Sequence[float]) -> list[float]:
    """Return the decrease from each of `ticks` to the next."""
    return [round(first - second, 6) for first, second in pairwise(ticks)]


def _measure_content(table: Table) -> _Content:
    rows = [texts for row in table.rows if (texts := list(filter(None, row)))]
    covered_count = sum(
        row_span * column_span - 1
        for (row, column), (row_span, column_span) in table.spans.items()
        if table.rows[row][column]
    )
    cell_count = max(len(rows) * len(table.rows[0]) - covered_count, 1)
    return _Content(len(rows), [row for row in rows if len(row) > 1], sum(map(len, rows)) / cell_count)


def _is_regular_near_caption(content: _Content, candidate: Candidate) -> bool:
    """Return False for the headings and justified lines that follow the caption of another table."""
    rows = content.full_rows
    if candidate.ruling is Ruling.GRID or len(rows) > (1 if candidate.ruling else 2):
        return True
    is_complete = content.fill_ratio == 1 and len(rows) == content.row_count
    return is_complete and 2 * sum(text[0].islower() for row in rows for text in row) <= sum(map(len, rows))


def _has_regular_columns(table: Table, content: _Content, candidate: Candidate, page: PageIndex) -> bool:
    all_columns = (list(filter(None, column)) for column in zip(*table.rows, strict=True))
    columns = [column for column in all_columns if not _is_labels(column)]
    full_count, fill_ratio = len(content.full_rows), content.fill_ratio
    if len(columns) < 2 or full_count < max(2, content.row_count / 2) or any(map(_is_paragraph, columns)):
        return False
    if any(sum(map(is_value, column)) >= max(2, 0.6 * content.row_count) for column in columns[1:]):
        if candidate.ruling:
            return fill_ratio > 0.45
        return fill_ratio > (0.5 if len(columns) > 3 else 0.65) and full_count >= (
            4 if len(columns) == 2 else 3
        )
    min_length = min(sum(map(len, column)) / len(column) for column in columns)
    if not candidate.ruling:
        has_common_gaps = 2 * len(table.spans) <= full_count  # The spaces of justified text do not align.
        return (
            has_common_gaps
            and len(columns) > 2
            and full_count > 3
            and fill_ratio > 0.85
            and min_length < _SHORT_CELL_CHARS
        )
    left, top, right, bottom = candidate.box
    has_inner_rule = bool(select_rules(page.drawing.horizontal, top + 6, bottom - 6, left, right))
    return has_inner_rule and full_count > 2 and fill_ratio > 0.7 and min_length < _PROSE_CELL_CHARS


def _is_scattered_labels(table: Table, candidate: Candidate) -> bool:
    """Return whether `table` is sparse and irregular, like the labels of a plot or a diagram."""
    rows = [row for row in table.rows if any(row)]
    fill_ratio = 1 - sum(row.count("") for row in rows) / (len(rows) * len(rows[0]))
    if fill_ratio >= 0.8 or _has_regular_body(rows[1:]):
        return False
    has_stub = all(row[0] for row in rows[1:])
    if not has_stub and 2 * sum(any(map(_LETTER.search, row)) for row in rows) <= len(rows):
        return True
    if fill_ratio >= 0.65:
        return False
    columns = list(zip(*rows, strict=True))
    return (
        candidate.has_figure_caption
        or any(map(_is_axis_row, rows))
        or not (all(map(any, columns)) or any(map(all, columns)))
    )


def _has_regular_body(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether the `rows` of a body have a stub of words, or two columns without an empty cell."""
    if len(rows) < 3:
        return len(rows) == 2 and all(lexicon.WORD.search(row[0]) for row in rows)
    word_count = sum(bool(lexicon.WORD.search(row[0])) for row in rows)
    return word_count > 0.7 * len(rows) or sum(map(all, zip(*rows, strict=True))) > 1


def _is_axis_row(row: Sequence[str]) -> bool:
    """Return whether `row` is mostly numbers, and three of them ascend in equal steps."""
    words = " ".join(row).split()
    steps = _compute_steps(_parse_ticks(words))
    return 2 * len(steps) >= len(words) and any(first == second < 0 for first, second in pairwise(steps))


def _is_front_matter(rows: list[list[str]], candidate: Candidate) -> bool:
    """Return whether `rows` are keywords beside an abstract, or a byline with one column for each author."""
    if len(rows[0]) == 2 and _ABSTRACT_HEADING.fullmatch(rows[0][1]):
        return True
    # A list of contacts has addresses in most rows.
    address_rows = (row for row in rows if sum(bool(_EMAIL.search(text)) for text in row) > 1)
    return not candidate.ruling and 0 < 2 * len(list(address_rows)) <= len(rows)


def _is_blank_form(table: Table) -> bool:
    """Return whether `table` has a header and a stub, to be filled in by hand."""
    header, *rows = table.rows
    return all(header[1:]) and all(row[0] for row in rows)


def _is_paragraph(texts: Sequence[str]) -> bool:
    """Return whether the sentences of a column run on from cell to cell."""
    run_on_count = sum(
        len(upper) > _PROSE_CELL_CHARS and not ends_sentence(upper) and lower[0].islower()
        for upper, lower in pairwise(texts)
    )
    return run_on_count > len(texts) / 4


def _is_labels(texts: Sequence[str]) -> bool:
    """Return whether `texts` are the bullets or numbers of a list."""
    if all(map(str.isdecimal, texts)):
        return all(len(lower) < 4 and int(lower) == int(upper[:4]) + 1 for upper, lower in pairwise(texts))
    return all(map(is_list_label, texts))


def _is_contents(rows: list[list[str]]) -> bool:
    """Return whether `rows` are titles with ascending page numbers."""
    if len(heading := rows[0][-1]) > 4 and not (is_value(heading) or _PAGE_HEADING.match(heading)):
        return False
    pages = [
        int(row[-1])
        for row in rows
        if len(row) <= 3 and row[-1].isdecimal() and len(row[-1]) < 4 and not is_value(row[-2])
    ]
    ascending_count = sum(first <= second for first, second in pairwise(pages))
    return len(pages) > max(2, 0.6 * len(rows)) and ascending_count >= 0.9 * (len(pages) - 1)


def _has_overlapping_text(candidate: Candidate, page: PageIndex) -> bool:
    """Return whether many fragments are printed over each other, as the points of a scatter plot are."""
    rows = group_rows(page.select(*candidate.box))
    overlaps = [
        first.right - second.left > 0.3 * second.size for row in rows for first, second in pairwise(row)
    ]
    return sum(overlaps) > max(2, 0.15 * len(overlaps))


def _is_formula(candidate: Candidate, page: PageIndex) -> bool:
    lines = candidate.lines
    math_count = sum(map(_is_math, lines))
    if not candidate.ruling:
        left, top, right, bottom = candidate.box
        rules = select_rules(page.drawing.horizontal, top, bottom, left, right)
        math_count += 2 * sum(_is_fraction_bar(rule, page, lines[0].style.size) for rule in rules)
    return math_count > _MAX_MATH_RATIOS[candidate.ruling] * len(lines)


def _is_math(line: StyledLine) -> bool:
    return _is_math_font(line.style.font) or bool(_MATH.search(line.text))


@lru_cache(maxsize=256)
def _is_math_font(font: str) -> bool:
    return bool(_MATH_FONT.search(font))


def _is_fraction_bar(rule: Rule, page: PageIndex, size: float) -> bool:
    """Return whether `rule` is as wide as an expression below it. A rule above a total has a value there."""
    below = page.select(rule.start, rule.position, rule.end, rule.position + size)
    return any(not is_value(fragment.text) and abs(fragment.width - rule.length) < size for fragment in below)
