"""Splits the lines of a reference list into entries, by their labels or their layout."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise

from blobproc_assets.derive.layout.lines import StyledLine
from blobproc_assets.derive.tei.references.authors import starts_with_name
from blobproc_assets.derive.tei.references.locator import YEAR
from blobproc_assets.derive.tei.references.other_text import starts_other_text

NUMBER_LABEL = re.compile(r"[\[(［（]?(\d{1,4})(?:\s?[\])］）]\.?|\s?[.．](?!\d)|(?=\s|[A-Z][a-z.]))\s*")
KEY_LABEL = re.compile(r"\[([^\[\]]{2,24})\]\s*")
# `re` searches several times faster if every alternative starts with a literal.
DATE_CUE = re.compile(
    r"1[6-9]\d\d(?!\d)|20\d\d(?!\d)|In [Pp]ress|in [Pp]ress|n\. ?d\.|Forthcoming|forthcoming|https?:|www\."
)

EntryLines = list[StyledLine]


def split_entries(lines: list[StyledLine]) -> tuple[list[EntryLines], bool]:
    """Split `lines` into entries, and return whether they have labels.

    Without labels, use the layout detector whose entries score highest.
    """
    if starts := _find_numbered_starts(lines) or _find_keyed_starts(lines):
        entries = _slice_entries(lines, starts)
        entries[-1] = _trim_last_entry(entries[-1], _compute_line_spacing(_group_columns(lines[-60:])))
        return [_trim_entry(entry) for entry in entries], True
    columns = _group_columns(lines)
    detectors: list[Callable[[list[EntryLines]], Iterator[bool]]] = [
        _detect_starts_by_hanging_indent,
        _detect_starts_by_spacing,
        _detect_starts_by_indent,
        _detect_starts_by_text,
    ]
    best_entries: list[EntryLines] = []
    best_score = -1e9
    for detect_starts in detectors:
        entries = _slice_entries(
            lines, [index for index, is_start in enumerate(detect_starts(columns)) if is_start or not index]
        )
        score = sum(map(_score_entry, entries))
        if score > best_score:
            best_entries, best_score = entries, score
        if score > 0.85 * len(entries) > len(lines) / 5:
            break
    return [_trim_entry(entry) for entry in best_entries], False


def _slice_entries(lines: list[StyledLine], starts: list[int]) -> list[EntryLines]:
    return [lines[start:end] for start, end in pairwise([*starts, len(lines)])]


def _trim_entry(entry: EntryLines) -> EntryLines:
    """Truncate `entry` at a large vertical gap or a notice: other text may follow a column's last entry."""
    for index, (previous, line) in enumerate(pairwise(entry), 1):
        if index > 40 or (line.page == previous.page and line.y - previous.y > 3.2 * line.style.size):
            return entry[:index]
        if previous.text[-1] in ".。．" and YEAR.search(previous.text) and starts_other_text(line.text):
            return entry[:index]
    return entry


def _trim_last_entry(entry: EntryLines, line_spacing: float) -> EntryLines:
    """Truncate the last labelled `entry`, which no label terminates, at the paragraph after its date."""
    has_date = False
    for index, (previous, line) in enumerate(pairwise(entry), 1):
        has_date = has_date or bool(YEAR.search(previous.text))
        is_spaced = line.page == previous.page and line.y - previous.y > 1.4 * line_spacing
        if has_date and (is_spaced or starts_other_text(line.text)):
            return entry[:index]
    return entry


def _compute_line_spacing(columns: list[EntryLines]) -> float:
    """Return the distance between the baselines inside an entry, or 0 if no column has two lines."""
    distances = sorted(line.y - previous.y for column in columns for previous, line in pairwise(column))
    distances = [distance for distance in distances if distance > 2]  # A label may be a separate line.
    return distances[len(distances) // 5] if distances else 0


def _score_entry(entry: EntryLines) -> float:
    """Return a positive score if `entry` has the form of one complete reference."""
    text = " ".join([line.text for line in entry[:12]])
    if text[0].islower() or not YEAR.search(text):
        return -0.6
    return 1 if re.match(r"[^\d:]{2,40}?(?:[,.(，．（、]| \d{4})", text) else 0.2


def _find_numbered_starts(lines: list[StyledLine]) -> list[int]:
    """Return the indexes of `lines` with consecutive numbers.

    One number may be missing, and columns may be out of order.
    """
    numbers = [(index, match) for index, line in enumerate(lines) if (match := NUMBER_LABEL.match(line.text))]
    if not numbers or numbers[0][0] > 8:
        return []
    formats = ["".join(match[0].replace(match[1], "").split()) for _, match in numbers]
    same_format = [
        (index, int(match[1]))
        for (index, match), label_format in zip(numbers, formats, strict=True)
        if label_format == formats[0]
    ]
    starts: list[int] = []
    last_number = 0
    for position, (index, number) in enumerate(same_format):
        next_numbers = [later for _, later in same_format[position + 1 : position + 4]]
        if number == last_number + 1 or (
            last_number + 1 not in next_numbers
            and (number == last_number + 2 or number + 1 in next_numbers[:2])
        ):
            starts.append(index)
            last_number = number
    return (
        starts if starts and (len(starts) >= len(lines) / 12 or (starts[0] == 0 and len(starts) > 2)) else []
    )


def _find_keyed_starts(lines: list[StyledLine]) -> list[int]:
    starts = [index for index, line in enumerate(lines) if KEY_LABEL.match(line.text)]
    return starts if starts and starts[0] == 0 and len(starts) >= len(lines) / 8 else []


def _group_columns(lines: list[StyledLine]) -> list[EntryLines]:
    columns: list[EntryLines] = []
    row_start: StyledLine | None = None
    for line in lines:
        if not row_start or row_start.page != line.page or line.y <= row_start.y - 2:
            columns.append([line])
        elif line.y < row_start.y + 2:  # Wide spaces split a justified row into several lines.
            columns[-1].append(line)
            continue
        elif abs(line.left - row_start.left) < 60:
            columns[-1].append(line)
        else:
            columns.append([line])
        row_start = line
    return columns


def _detect_outdents(column: EntryLines) -> list[bool]:
    """Return whether each line of `column` starts at the margin, or [] if no line is indented."""
    left_counts = Counter([round(line.left) for line in column])
    margin = min(
        (left for left, count in left_counts.items() if count > len(column) / 12), default=min(left_counts)
    )
    return [line.left < margin + 3 for line in column] if max(left_counts) - margin >= 3 else []


def _detect_starts_by_hanging_indent(columns: list[EntryLines]) -> Iterator[bool]:
    for column in columns:
        yield from _detect_outdents(column) or _detect_starts_by_text([column])


def _detect_starts_by_indent(columns: list[EntryLines]) -> Iterator[bool]:
    for column in columns:
        yield from [not is_outdented for is_outdented in _detect_outdents(column)] or _detect_starts_by_text(
            [column]
        )


def _detect_starts_by_spacing(columns: list[EntryLines]) -> Iterator[bool]:
    line_spacing = _compute_line_spacing(columns)
    for column in columns:
        yield starts_with_name(column[0].text)
        yield from (line.y - previous.y > 1.15 * line_spacing for previous, line in pairwise(column))


def _detect_starts_by_text(columns: list[EntryLines]) -> Iterator[bool]:
    """Yield whether each line starts an entry, in a list without indents or spacing.

    An entry starts with a name, after an entry that has a date and is terminated.
    """
    has_date = is_terminated = True
    for column in columns:
        right = max(line.right for line in column)
        for line in column:
            is_short = line.right < right - 5 * line.style.size
            is_start = has_date and is_terminated and starts_with_name(line.text)
            yield is_start
            has_date = (has_date and not is_start) or bool(DATE_CUE.search(line.text))
            is_terminated = is_short or line.text[-1] in ".])。．" or line.text[-1].isdigit()
