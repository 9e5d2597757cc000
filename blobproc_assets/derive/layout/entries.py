"""Finds the line breaks between the entries of an index or a definition list."""

import re
from collections.abc import Sequence

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import StyledLine
from blobproc_assets.derive.layout.rows import WIDE_GAP

_INDEX_LOCATORS = re.compile(r"[^,]{2}(?:, \d{1,4}(?:[-–]\d{1,4})?)+$")
_MAX_INDEX_ENTRY_CHARS = 60


def ends_index_entry(last_line: StyledLine, row: StyledLine, free_width: float) -> bool:
    """Return whether `last_line`, which leaves `free_width` unused above `row`, ends with page numbers."""
    return lexicon.ends_with_leader(last_line.text) or (
        _has_locators(last_line)
        and row.text[0].isalpha()
        and (free_width > 6 * row.style.size or _has_locators(row))
    )


def _has_locators(line: StyledLine) -> bool:
    return len(line.text) < _MAX_INDEX_ENTRY_CHARS and bool(_INDEX_LOCATORS.search(line.text))


def starts_term(lines: Sequence[StyledLine], row: StyledLine, free_width: float) -> bool:
    """Return whether `row` starts with a term: outdented, or in the style of the previous term."""
    first_line, last_line, size = lines[0], lines[-1], row.style.size
    is_outdented = last_line.left - row.left > 0.5 * size
    term, term_style = row.runs[0]
    has_other_font = term_style.font != last_line.runs[-1][1].font
    if is_outdented and last_line.text[-1] == ".":
        is_term_only = has_other_font and len(row.runs) == 1 and not lexicon.IMPRINT.match(term)
        if is_term_only or (free_width > 4 * size and len(lines) > 1):
            return True
    return (
        term_style is first_line.runs[0][1]
        and has_other_font
        and (term_style is not row.style or " " not in term.strip())
        and abs(row.left - first_line.left) < 1
        and len(last_line.text) > 8
        and (is_outdented or term.endswith(WIDE_GAP) or free_width > (2 + 0.6 * len(term)) * size)
    )
