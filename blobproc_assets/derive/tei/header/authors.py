"""Assigns affiliations and an email address to each name in the byline, and rates the result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import PageLayout, StyledLine, is_same_style
from blobproc_assets.derive.layout.text_blocks import TextBlock
from blobproc_assets.derive.layout.text_flow import normalize_key
from blobproc_assets.derive.tei.header.affiliations import (
    Affiliation,
    find_affiliation_section,
    find_affiliations,
)
from blobproc_assets.derive.tei.header.byline import Byline, find_byline, find_signature, is_author_label
from blobproc_assets.derive.tei.header.name_lists import (
    EMAIL,
    MAX_ROW_CHARS,
    BylineName,
    has_unparsed_text,
    parse_names,
)
from blobproc_assets.derive.tei.identifiers import parse_dateline
from blobproc_assets.derive.tei.model import Author, DocumentMetadata, Person
from blobproc_assets.derive.tei.names import parse_byline_name
from blobproc_assets.derive.text_normalization import normalize_line

_MAX_SEARCHED_BLOCKS = 80
_MAX_SIGNATURE_BLOCKS = 12
_MAX_AFFILIATION_DISTANCE_PT = 80  # from the byline, for one that no author refers to
_WORD = re.compile(r"[^\W\d_]+")
_KANA = re.compile("[\u3041-\u30fa]")


@dataclass(frozen=True, slots=True)
class AuthorList:
    authors: list[Author] = field(default_factory=list)
    other_affiliations: list[str] = field(default_factory=list)  # not linked to an author
    lines: set[StyledLine] = field(default_factory=set)  # of the names and affiliations on the title page
    doubt_count: int = 0  # signs that a name is wrong or missing


def find_authors(
    title: TextBlock,
    page: PageLayout,
    blocks: Sequence[TextBlock],
    keyword_lines: set[StyledLine],
    metadata: DocumentMetadata,
) -> AuthorList:
    """Return the authors of the article that has `blocks`, and `title` on `page`."""
    page_blocks = [block for block in blocks if block.page == title.page]
    short_rows = {row for block in page_blocks for row in block.lines if len(row.text) <= MAX_ROW_CHARS}
    # Only the content stream tells whether a grid of authors is read by rows or by columns.
    rows = [row for row in page.lines if row in short_rows]
    byline = find_byline(title, [row for row in rows if row not in keyword_lines], page_blocks)
    below = [
        block for block in page_blocks if block.bottom > min([title.top, *(group[0].y for group in byline)])
    ]
    if not byline:
        byline, below = _find_distant_byline(below, blocks, keyword_lines)
    language = "ja" if _KANA.search(title.text) else metadata.language
    if not (names := _parse_byline(byline, language)):
        return AuthorList()
    byline_rows = {row for group in byline for row in group}
    excluded_rows = {*byline_rows, *title.lines, *keyword_lines}
    author_blocks = _find_author_blocks(below, [name.row for name in names])
    author_block_rows = {row for block in author_blocks.values() for row in block.lines}
    affiliations = list(
        find_affiliations(below, names, excluded_rows, author_block_rows, metadata.vocabulary)
    )
    later_blocks = _select_later_blocks(blocks, names, affiliations)
    later = list(find_affiliations(later_blocks, names, excluded_rows, (), metadata.vocabulary))
    page_matches = [_match_affiliations(name, affiliations) for name in names]
    matches = [
        _merge_matches(match, _match_links(name, later))
        for name, match in zip(names, page_matches, strict=True)
    ]
    used = [affiliation for match in (*page_matches, *matches) for affiliation in match]
    unused = _find_unused_affiliations(affiliations, used, byline[-1][-1])
    contact_rows = [*rows, *(row for block in later_blocks if later for row in block.lines)]
    emails = [email for row in contact_rows if "@" in row.text for email in EMAIL.findall(row.text)]
    authors = [
        Author(
            name.person,
            tuple(dict.fromkeys(affiliation.text for affiliation in match)),
            _match_email(name.person, names, emails, author_blocks.get(name.row)),
        )
        for name, match in zip(names, matches, strict=True)
    ]
    lines = byline_rows.union(
        *(affiliation.block.lines for affiliation in (*used, *unused) if affiliation not in later)
    )
    is_corroborated = (
        len(names) > 2
        or any(author.affiliations or author.email for author in authors)
        or any(name.marks or name.person.surname in metadata.author for name in names)
        or any(map(is_author_label, rows))
    )
    doubts = (
        not is_corroborated,
        not (names[0].row.page == title.page and names[0].row.y < title.bottom + 300),
        any(map(has_unparsed_text, byline)),
        any(affiliation.marks for affiliation in unused) and any(name.marks for name in names),
        _has_unread_row(byline, [row for row in rows if row not in lines and row not in title.lines]),
        _has_common_words(names, page_blocks),
        _is_misplaced(names, title, page_blocks),
        len({row for row in rows if "@" in row.text and 0 < row.y - names[0].row.y < 250}) > len(names),
    )
    other_affiliations = list(dict.fromkeys(affiliation.text for affiliation in unused))
    return AuthorList(authors, other_affiliations, lines, sum(doubts))


def parse_metadata_authors(author_field: str, blocks: Sequence[TextBlock]) -> AuthorList:
    """Parse the PDF's Author field, for documents without a byline.

    The field often names the typist, so each surname must also occur in `blocks`.
    """
    names = re.split(r"[;,&]| and ", normalize_line(author_field[:2000]))
    if not (people := [person for name in names if (person := parse_byline_name(name.strip()))]):
        return AuthorList()
    words = set(_WORD.findall("\n".join([block.text for block in blocks]).casefold()))
    authors = [
        Author(person) for person in people if words.issuperset(_WORD.findall(person.surname.casefold()))
    ]
    return AuthorList(authors, doubt_count=bool(authors))


def _find_distant_byline(
    title_page: list[TextBlock], blocks: Sequence[TextBlock], keyword_lines: set[StyledLine]
) -> tuple[Byline, list[TextBlock]]:
    """Return a byline after the keywords or at the end of the text, and the blocks from it on."""
    after_keywords = [block for block in title_page if keyword_lines.isdisjoint(block.lines)]
    for region in (after_keywords, list(blocks[-_MAX_SIGNATURE_BLOCKS:])):
        if byline := find_signature(region):
            first_row = byline[0][0]
            return byline, [
                block for block in region if (block.page, block.bottom) >= (first_row.page, first_row.y)
            ]
    return [], []


def _parse_byline(byline: Byline, language: str) -> list[BylineName]:
    """Return the distinct names in `byline`, without their transliterations."""
    all_names = (name for group in byline for name in parse_names(group, language=language))
    names = list({(name.person, *name.marks): name for name in all_names}.values())
    latin_names = [name for name in names if name.person.surname < "\u0370"]
    other_names = [name for name in names if name not in latin_names]
    if len(latin_names) != len(other_names) or not names:
        return names
    return latin_names if names[0] in latin_names else other_names


def _find_author_blocks(
    blocks: Sequence[TextBlock], name_rows: Sequence[StyledLine]
) -> dict[StyledLine, TextBlock]:
    """Map each name row that starts a block with one author and one email address to that block."""
    return {
        block.lines[0]: block
        for block in blocks[:_MAX_SEARCHED_BLOCKS]
        if "@" in block.text
        and [row for row in name_rows if row in block.lines] == block.lines[:1]
        and len(EMAIL.findall(block.text)) == 1
    }


def _match_links(name: BylineName, affiliations: Sequence[Affiliation]) -> list[Affiliation]:
    """Return the `affiliations` that share a footnote mark with `name`, else those that name it."""
    by_mark = [
        affiliation for affiliation in affiliations if not set(affiliation.marks).isdisjoint(name.marks)
    ]
    return by_mark or [affiliation for affiliation in affiliations if name.person in affiliation.owners]


def _match_affiliations(name: BylineName, affiliations: Sequence[Affiliation]) -> list[Affiliation]:
    """Return the `affiliations` that are linked to `name`, else those of the nearest passage below it."""
    unlinked = [
        affiliation
        for affiliation in affiliations
        if not (affiliation.marks or affiliation.owners) and affiliation.block.top > name.row.y
    ]
    nearest = min(
        (affiliation.block for affiliation in unlinked if affiliation.block.overlaps(name.row)),
        key=lambda block: block.top,
        default=unlinked[0].block if len(unlinked) == 1 else None,
    )
    by_position = [affiliation for affiliation in unlinked if affiliation.block is nearest]
    is_adjacent = nearest and nearest.top - name.row.y < 3 * name.row.style.size and not name.marks
    return by_position if is_adjacent else _match_links(name, affiliations) or by_position


def _select_later_blocks(
    blocks: Sequence[TextBlock],
    names: Sequence[BylineName],
    affiliations: Sequence[Affiliation],
) -> list[TextBlock]:
    """Return the blocks after the byline's page that may add to its `affiliations`."""
    byline_page = names[0].row.page
    later_blocks = [block for block in blocks if block.page > byline_page]
    marks = {mark for name in names for mark in name.marks if mark.isalnum()}
    if marks and marks <= {mark for affiliation in affiliations for mark in affiliation.marks}:
        return []
    if section := find_affiliation_section([block for block in blocks if block.page >= byline_page]):
        return [block for block in section if block.page > byline_page]
    if marks:  # A long list continues on the next page.
        return [block for block in later_blocks if block.page == byline_page + 1]
    return [] if affiliations else later_blocks[-_MAX_SIGNATURE_BLOCKS:]


def _merge_matches(title_page: list[Affiliation], later: list[Affiliation]) -> list[Affiliation]:
    """Prefer the `later` list, which is complete where the title page has only the corresponding author's."""
    later_marks = [affiliation.marks for affiliation in later]
    return [*(match for match in title_page if not later or match.marks not in ([], *later_marks)), *later]


def _find_unused_affiliations(
    affiliations: Sequence[Affiliation], used: Sequence[Affiliation], last_byline_row: StyledLine
) -> list[Affiliation]:
    """Return the `affiliations` that have no author, but are next to the byline or to a `used` one."""
    texts, blocks = {affiliation.text for affiliation in used}, {affiliation.block for affiliation in used}
    marks = {mark for affiliation in used for mark in affiliation.marks}
    return [
        affiliation
        for affiliation in affiliations
        if affiliation.text not in texts
        and marks.isdisjoint(affiliation.marks)
        and (
            affiliation.block in blocks
            or (
                0 < affiliation.block.top - last_byline_row.y < _MAX_AFFILIATION_DISTANCE_PT
                and affiliation.block.overlaps(last_byline_row)
            )
        )
    ]


def _match_email(
    person: Person, names: Sequence[BylineName], emails: Sequence[str], author_block: TextBlock | None
) -> str:
    if author_block and (email := EMAIL.search(author_block.text)):
        return email[0]
    surname = normalize_key(person.surname)
    matches = {
        email for email in emails if len(surname) > 3 and surname in normalize_key(email.partition("@")[0])
    }
    if matches and any(name.person.surname == person.surname and name.person != person for name in names):
        initial = normalize_key("".join(person.forenames))[:1]
        matches = {
            email for email in matches if normalize_key(email).removeprefix(surname).startswith(initial)
        }
    return matches.pop() if len(matches) == 1 else ""


def _has_unread_row(byline: Byline, other_rows: Sequence[StyledLine]) -> bool:
    """Return whether one of `other_rows` is next to `byline`, in its style, and looks like a part of it."""
    first_row, last_row = byline[0][0], byline[-1][-1]
    margin = 1.8 * first_row.style.size
    return any(
        first_row.y - margin < row.y < last_row.y + margin
        and row.left < first_row.right
        and first_row.left < row.right
        and is_same_style(row.style, first_row.style)
        and ("," in row.text or len(row.runs) > 1 or parse_names([row]))
        and not ("@" in row.text or lexicon.is_affiliation(row.text) or lexicon.IMPRINT.match(row.text))
        and not parse_dateline(row.text)
        for row in other_rows
    )


def _is_misplaced(names: Sequence[BylineName], title: TextBlock, blocks: Sequence[TextBlock]) -> bool:
    """Return whether the first of `names` is alone above `title`, like a logo, or inside an address."""
    row = names[0].row
    if row.y < title.top:
        return len(names) == 1 and len(names[0].person.forenames) < 2 and not parse_names([row], strict=True)
    block = next((block for block in blocks if row in block.lines[1:]), None)
    return bool(block and lexicon.is_affiliation(row.text))


def _has_common_words(names: Sequence[BylineName], blocks: Sequence[TextBlock]) -> bool:
    """Return whether a word of `names` occurs in lower case in `blocks`, as the words of a subtitle do."""
    text = " ".join([block.text for block in blocks])
    words = (
        word for name in names if not name.marks for word in (name.person.surname, *name.person.forenames)
    )
    return any(len(word) > 4 and not word.islower() and f" {word.lower()} " in text for word in words)
