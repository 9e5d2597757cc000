"""Finds the rows near the title that contain the author names."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import StyledLine, is_same_size
from blobproc_assets.derive.layout.text_blocks import TextBlock
from blobproc_assets.derive.layout.text_flow import compute_lowercase_ratio
from blobproc_assets.derive.tei.header.name_lists import (
    AUTHOR_LABEL,
    RUSSIAN_COPYRIGHT,
    has_unparsed_text,
    has_unterminated_name,
    parse_names,
)
from blobproc_assets.derive.tei.identifiers import parse_dateline

_MAX_ROWS_BEFORE_BYLINE = 12
_MAX_BYLINE_ROWS = 90  # including affiliation rows
_MAX_GROUP_DISTANCE_PT = 130
_MAX_THESIS_PAGE_ROWS = 40
_OTHER_ROLE = re.compile(
    r"(?i)(?:\S+ ){0,2}(?:co-?)?(?:advis[eo]r|supervisor|reviewer|referee|examiner|editor|committee|reader"
    r"|chair|opponent|promot[oe]r|tutor|orientador|director|direct(?:eur|rice)|rapporteur|relator|jury"
    r"|\w*betreuer|\w*gutachter|\w*prüfer|pembimbing|руководитель|консультант|оппонент|рецензент)"
    r"(?:e?s|[aeы]|in|\(s\))?(?: (?:de|in|members?)\b[\w ]{0,12})? ?(?:[:\t]|$)"
    r"|(?:edited|reviewed|supervised|communicated|translated|approved|accepted|certified|directed) by"
    r"|(?:under the|sous la) (?:supervision|direction|guidance)(?: of| de)?"
    r"|\w{0,4}(?:指\s*[导導]\s*[教老]|[导導]\s*[师師]|[主副]\s*査|지\s*도\s*교\s*수|责任编辑)"
)
_TRAILING_ROLE = re.compile(
    r"(?i)[,(] ?(?:\w+[ -])?(?:chair(?:person)?|advis[eo]r|supervisor|major professor)\)?$"
)
_THESIS = re.compile(
    r"(?i)\b(?:thesis|dissertation|thèse|tesis?|tese|dissertação|skripsi|(?:master|bachelor|diplom)arbeit"
    r"|диссертация)\b|(?:[学學]位|[博修硕碩]士|卒業|毕业)[论論]文|학위 ?논문"
)
_CONTENTS = re.compile(r"(?i)(?:table of )?contents$")
_ACRONYM = re.compile(r"[A-Z]{3,}\b")
_CONJUNCTION = re.compile(r"(?i)(?:and|&|und|et)$")

type Byline = list[list[StyledLine]]  # Each group has the consecutive rows of one wrapped list of names.


def find_byline(title: TextBlock, rows: Sequence[StyledLine], blocks: Sequence[TextBlock]) -> Byline:
    """Return the author `rows` on the page of `title`, in the order of `rows`."""
    prose_rows = _find_prose_rows(blocks)
    sorted_rows = sorted(
        (row for row in rows if not _is_title_row(row, title)), key=lambda row: (round(row.y / 4), row.left)
    )
    role_rows = _find_role_rows([row for row in sorted_rows if row not in prose_rows])
    sorted_rows = [row for row in sorted_rows if row not in role_rows]
    groups = _find_near_title(title, sorted_rows, prose_rows)
    names = [name for group in groups[:1] for name in parse_names(group)]
    if len(names) < 2 and not any(name.marks for name in names):
        groups = _find_after_label(sorted_rows, prose_rows) or groups
    if len(rows) < _MAX_THESIS_PAGE_ROWS and any(
        _THESIS.search(row.text) for row in rows if row not in prose_rows and row not in title.lines
    ):
        # The other names are the committee's, or a city's.
        groups = [[first, *takewhile(_is_plain_name, others)] for first, *others in groups[:1]]
    return sorted(groups, key=lambda group: rows.index(group[0]))


def find_signature(blocks: Sequence[TextBlock]) -> Byline:
    """Return names directly above an affiliation, as after the keywords or at the end of an editorial."""
    prose_rows = _find_prose_rows(blocks)
    rows = [row for block in blocks for row in block.lines if row not in prose_rows][-_MAX_BYLINE_ROWS:]
    first_rows = {
        block.lines[0]
        for index, block in enumerate(blocks)
        if not (index and lexicon.classify_back_matter(blocks[index - 1].text))  # people who are thanked
    } - _find_role_rows(rows)
    for index, (row, next_row) in enumerate(pairwise(rows)):
        if (
            row in first_rows
            and _is_below(row, next_row, 3)
            and not lexicon.IMPRINT.match(row.text)
            and parse_names([row])
            and not (has_unparsed_text([row]) or lexicon.is_affiliation(row.text))
            and (lexicon.INSTITUTION.search(next_row.text) or parse_names([row, next_row], strict=True)[2:])
        ):
            return _group_name_rows(row, [other for other in rows[index:] if other.y >= row.y], prose_rows)
    return []


def is_author_label(row: StyledLine) -> bool:
    return bool(AUTHOR_LABEL.match(row.text))


def _is_title_row(row: StyledLine, title: TextBlock) -> bool:
    """Return whether `row` is in `title`, or repeats its first line, as before a version number."""
    first_line = title.lines[0].text
    return row in title.lines or (len(first_line) > 25 and row.text.startswith(first_line))


def _is_plain_name(row: StyledLine) -> bool:
    return not has_unparsed_text([row])


def _find_prose_rows(blocks: Sequence[TextBlock]) -> set[StyledLine]:
    return {
        row
        for block in blocks
        if len(block.text) > 150 and (compute_lowercase_ratio(block.text[:250]) > 0.6 or "。" in block.text)
        for row in block.lines
    }


def _find_near_title(title: TextBlock, rows: Sequence[StyledLine], prose_rows: set[StyledLine]) -> Byline:
    above = [row for row in rows if 0 < title.top - row.y < 90]
    below = [row for row in rows if row.y > title.top]
    searches = (
        ([row for row in below if row.right > title.left + 15 and row.left < title.right + 20], below),
        (above[:-7:-1], above),
        ([row for row in below if row.y < title.bottom + 200], below),
    )
    for candidates, region in searches:
        if first_row := _find_first_name_row([row for row in candidates if row not in prose_rows]):
            return _group_name_rows(
                first_row, [row for row in region if region is above or row.y > first_row.y - 4], prose_rows
            )
    return []


def _find_after_label(rows: Sequence[StyledLine], prose_rows: set[StyledLine]) -> Byline:
    """Return the names in, beside or below a row such as "by" or "Candidate"."""
    for index, label in enumerate(rows[:_MAX_THESIS_PAGE_ROWS]):
        if label.style.size < 9 or label in prose_rows or not is_author_label(label):
            continue
        for offset, row in enumerate(rows[index : index + 4]):
            if (row is label or _is_beside(label, row) or _is_below(label, row, 5)) and parse_names([row]):
                return _group_name_rows(row, rows[index + offset :], prose_rows)
    return []


def _find_role_rows(rows: Sequence[StyledLine]) -> set[StyledLine]:
    """Return role labels such as "Supervisors", and the rows beside and directly below them."""
    role_rows: list[StyledLine] = []
    open_rows: list[StyledLine] = []  # a label and any academic titles, until the first name
    for row in rows:
        if label := _OTHER_ROLE.match(row.text, 0, 60):
            open_rows = [] if row.text[label.end() :].strip("师師員官:： ") else [row]
        elif role_rows and is_author_label(row):
            continue
        elif any(_is_beside(upper, row) or _is_below(upper, row, 3) for upper in open_rows[:3]):
            open_rows = [] if parse_names([row]) else [*open_rows, row]
        elif not (
            any(_is_below(upper, row, 1.5) for upper in role_rows[-3:])
            or _TRAILING_ROLE.search(row.text, len(row.text) - 25)
        ):
            continue
        role_rows.append(row)
    return set(role_rows)


def _is_beside(left_row: StyledLine, row: StyledLine) -> bool:
    return abs(row.y - left_row.y) < 3 and 0 < row.left - left_row.right < 150


def _find_first_name_row(rows: Sequence[StyledLine]) -> StyledLine | None:
    """Return the first row of names.

    Rows with footnote marks or initials are preferred, because a subtitle in title case also parses as a
    name.
    """
    fallback: StyledLine | None = None
    for row in rows[:_MAX_ROWS_BEFORE_BYLINE]:
        if _is_section_label(row) or (
            fallback and (lexicon.is_affiliation(row.text) or is_same_size(fallback.style, row.style))
        ):
            break
        if not parse_names([row]) or lexicon.GENRE.match(row.text) or _is_imprint(row):
            continue
        if parse_names([row], strict=True):
            return row
        fallback = fallback or row
    return fallback


def _is_imprint(row: StyledLine) -> bool:
    return bool(lexicon.IMPRINT.match(row.text) or parse_dateline(row.text)) and not RUSSIAN_COPYRIGHT.match(
        row.text
    )


def _is_section_label(row: StyledLine) -> bool:
    labels = (lexicon.ABSTRACT, lexicon.INTRODUCTION, lexicon.KEYWORDS, _CONTENTS)
    return any(label.match(row.text) for label in labels)


def _group_name_rows(
    first_row: StyledLine, region: Sequence[StyledLine], prose_rows: set[StyledLine]
) -> Byline:
    """Group the rows in `region` that have the style of `first_row` and parse as names."""
    name_style = max(first_row.runs[:2], key=lambda run: len(run[0]) * (not run[1].superscript))[1]
    groups: Byline = []
    addresses: list[StyledLine] = []
    for row in region[:_MAX_BYLINE_ROWS]:
        is_in_column = row.y > first_row.y and row.right > first_row.left and row.left < first_row.right
        if is_in_column and (row in prose_rows or _is_section_label(row)):
            break
        styles = (style for text, style in row.runs if len(text) > 1 and is_same_size(style, name_style))
        if row is not first_row and not any(style.emphasis == name_style.emphasis for style in styles):
            continue
        if groups and row.y - groups[-1][-1].y >= _MAX_GROUP_DISTANCE_PT:
            continue
        if _CONJUNCTION.match(row.text):
            addresses.clear()  # A name follows.
            continue
        group = next((group for group in groups if _is_below(group[-1], row, 2.8)), None)
        is_address = any(_is_below(address, row, 1.5) for address in addresses[-6:])
        is_address = is_address or bool(group and _is_company_affiliation(row, group, region))
        if row is not first_row and (is_address or not _contains_names(row, group)):
            addresses.append(row)
        elif group:
            group.append(row)
        else:
            groups.append([row])
    return groups


def _is_company_affiliation(
    row: StyledLine, group: Sequence[StyledLine], region: Sequence[StyledLine]
) -> bool:
    """Return whether `row` is a company name, which also parses as a person's.

    It is if `group` has one name, and `row` starts with an acronym or has an email address or an institution
    adjacent to it.
    """
    if len(group) > 1 or "," in group[0].text or len(parse_names(group)) != 1:
        return False
    if _ACRONYM.match(row.text) and len(row.runs) == 1 and not _ACRONYM.search(group[0].text):
        return True
    return not parse_names([row], strict=True) and any(
        ("@" in other.text and _is_below(row, other, 1.5) and not parse_names([other]))
        or (abs(other.y - row.y) < 1 and lexicon.INSTITUTION.search(other.text))
        for other in region[:_MAX_BYLINE_ROWS]
    )


def _is_below(upper_row: StyledLine, row: StyledLine, max_distance_em: float) -> bool:
    return (
        2 < row.y - upper_row.y < max_distance_em * row.style.size
        and row.left < upper_row.right
        and upper_row.left < row.right
    )


def _contains_names(row: StyledLine, group: list[StyledLine] | None) -> bool:
    if _is_imprint(row):
        return False
    if parse_names([row]):
        return True
    if not group or lexicon.is_affiliation(row.text):
        return False
    # The row may start with the remainder of a name from the previous row.
    names_before, names_after = parse_names(group), parse_names([*group, row])
    if len(names_after) != len(names_before):
        return len(names_after) > len(names_before)
    is_wrapped = group[-1].right > row.right - 60 and has_unterminated_name(group[-1])
    return is_wrapped and len(names_before) > 2 and names_after[-1].person != names_before[-1].person
