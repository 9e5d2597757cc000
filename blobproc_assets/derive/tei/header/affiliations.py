"""Finds affiliations, with the footnote marks or the names that link them to authors."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import StyledLine, is_same_size
from blobproc_assets.derive.layout.text_blocks import TextBlock
from blobproc_assets.derive.layout.text_flow import (
    MARK_END,
    MARK_START,
    WordSet,
    compute_lowercase_ratio,
    unwrap_lines,
)
from blobproc_assets.derive.tei.header.name_lists import (
    MARKED_SPAN,
    MAX_ROW_CHARS,
    NOTE_SYMBOL,
    BylineName,
    mark_footnote_symbols,
    parse_marks,
)
from blobproc_assets.derive.tei.model import Person

_MAX_SEARCHED_BLOCKS = 80
_OTHER_LABELS = (lexicon.IMPRINT, lexicon.ABSTRACT, lexicon.FUNDING, lexicon.CAPTION)
_HEADING = re.compile(
    r"(?i)(?:authors?\W{0,2}s? (?:and )?)?affiliations?\b:?\s*|author (?:details|information)$"
)
_BASELINE_MARK = re.compile(
    rf"(?<![^\s,;.(（；])(?:(?:^|(?<=[\n,;.] )|(?<=[\n(（；;])|(?<=[a-z] )(?=\d\d? ))"
    rf"(?:{NOTE_SYMBOL}?(\d\d?)[.)）]?\s*|([a-h])\)?\s)(?=[^\W\da-z])|({NOTE_SYMBOL}+)\s*(?=[^\W\d]))"
)
_EMPLOYMENT = r"(?:is|are|was|were)\s(?:also\s|now\s)?(?:with|in|at)\s(?:the\s)?"
_EMPLOYMENT_SENTENCE = re.compile(rf"(?:[A-Z]\S*\s|and\s){{2,}}{_EMPLOYMENT}")
_NAME_END = re.compile(
    rf"(?:\s\(.\))?(?:,?\s{_EMPLOYMENT}|[,:]\s|\s*(?:\S*orcid\S+)?\n|(?=\s(?:[·&]|and)\s))"
)
_NAME_SEPARATOR = re.compile(r"[,;·&\n]|\band\s")
_LAST_PART = re.compile(r",\s[^,;\n]+(?:;\s|\.?\n)")
# Contact details and acknowledgements, which follow an address.
_TRAILER = re.compile(
    r"(?<![^\s(,;])(?:(?i:(?:e-?\s?mails?|tel(?! aviv)|(?:tele)?phone|fax|orcid|correspond\w+"
    r"|dated|full list of)\b)"
    r"|https?:|\{[^{}]*\}\s?@|[^\s@]++@|(?<=[.;]\s)(?:I|We|Thanks|Many|For|The authors?|This"
    r"|[JB]\.[DA]\.,?)\s)"
)
_PRESENT_ADDRESS = re.compile(r"(?i)(?:present|current|permanent) (?:address|affiliation):?\s*")
_NOTE = re.compile(
    r"©|\b(?:contributed|equally|deceased|whom|supported|funded|grants?|^see|article|accessed"
    r"|et al|doi|thesis|dissertation|degree|submitted|academic year)\b|(?:\(|, )\d{4}\)"
)
_SHARED_PREFIX = re.compile(r"(?i)(?:\bthe )?\b(Department|Division)s of$")
_PUNCTUATION = " \n\t,;.:(（•；，。"


@dataclass(frozen=True, slots=True, eq=False)
class Affiliation:
    text: str
    marks: list[str]
    owners: list[Person]  # the authors that its text named
    block: TextBlock


def find_affiliations(
    blocks: Sequence[TextBlock],
    names: Sequence[BylineName],
    excluded_rows: Container[StyledLine],
    author_block_rows: Container[StyledLine],
    vocabulary: WordSet,
) -> Iterator[Affiliation]:
    """Yield the affiliations in `blocks`. Any text in `author_block_rows` is one, such as a company name."""
    byline_marks = {mark for name in names for mark in name.marks}
    people = list(dict.fromkeys(name.person for name in names))
    for rows in _group_passages(blocks[:_MAX_SEARCHED_BLOCKS], excluded_rows):
        is_author_block = rows[0] in author_block_rows
        text = "\n".join(map(mark_footnote_symbols, rows))
        if not (is_author_block or "," in text or lexicon.INSTITUTION.search(text, 0, 300)):
            continue
        if heading := _HEADING.match(text):
            text = text[heading.end() :]
        block = TextBlock.from_lines(rows)
        for marks, segment in _complete_departments(_split_at_marks(text, byline_marks)):
            if len(segment) < 3:
                continue
            is_linked = not byline_marks.isdisjoint(marks)
            if label := _PRESENT_ADDRESS.match(segment):
                segment = segment[label.end() :] if "".join(marks).isalnum() else ""
            owners: list[Person] = []
            for part in _split_addresses(segment):
                part_owners, address = _split_owners(part, people)
                owners, address = part_owners or owners, _clean_address(address, vocabulary)
                if address and (is_author_block or _is_address(address, is_linked or bool(owners))):
                    yield Affiliation(address, marks, owners, block)


def find_affiliation_section(blocks: Sequence[TextBlock]) -> Sequence[TextBlock]:
    """Return the blocks below a heading such as "Author details", up to the next heading."""
    for index, block in enumerate(blocks):
        if block.text[0] == "A" and _HEADING.match(block.lines[0].text):
            section = blocks[index : index + _MAX_SEARCHED_BLOCKS]
            ends = (end for end, other in enumerate(section) if end and _ends_section(other, block))
            return section[: next(ends, None)]
    return []


def _ends_section(block: TextBlock, heading: TextBlock) -> bool:
    is_heading = lexicon.classify_back_matter(block.text) or lexicon.ABSTRACT.match(block.text)
    return bool(is_heading) or block.page > heading.page + 1


def _group_passages(
    blocks: Sequence[TextBlock], excluded_rows: Container[StyledLine]
) -> list[list[StyledLine]]:
    """Return the rows of the `blocks` that may be addresses, joining blocks that continue an address."""
    passages: list[list[StyledLine]] = []
    for block in blocks:
        if not _may_have_address(block) or any(label.match(block.text) for label in _OTHER_LABELS):
            continue
        for is_excluded, group in groupby(block.lines, excluded_rows.__contains__):
            rows = [] if is_excluded else [row for row in group if _may_be_address(row)]
            if rows and passages and rows[0] is block.lines[0] and _continues_passage(passages[-1], rows[0]):
                passages[-1] += rows
            elif rows:
                passages.append(rows)
    return passages


def _may_have_address(block: TextBlock) -> bool:
    return (
        _starts_with_mark(block.lines[0])
        or compute_lowercase_ratio(block.text[:160]) <= 0.45
        or bool(_EMPLOYMENT_SENTENCE.match(block.text, 0, 300))
    )


def _may_be_address(row: StyledLine) -> bool:
    return len(row.text) <= MAX_ROW_CHARS and not lexicon.IMPRINT.match(row.text)


def _starts_with_mark(row: StyledLine) -> bool:
    return row.runs[0][1].superscript or bool(re.match(NOTE_SYMBOL, row.text))


def _continues_passage(passage: Sequence[StyledLine], row: StyledLine) -> bool:
    last_row = passage[-1]
    distance_em = (row.y - last_row.y) / row.style.size
    if not (0 < distance_em < 2.8 and row.left < last_row.right and last_row.left < row.right):
        return False
    if last_row.text.endswith(","):
        return True
    if not is_same_size(row.style, last_row.style) or _HEADING.fullmatch(row.text):
        return False
    is_wrapped = len(last_row.text) > 60 and not last_row.text.endswith((".", ";"))
    return distance_em < 1.6 or (is_wrapped and _starts_with_mark(passage[0]))


def _split_at_marks(text: str, byline_marks: set[str]) -> list[tuple[list[str], str]]:
    """Return the marks and the text of each segment of `text`."""
    last_number = 0

    def mark_match(match: re.Match[str]) -> str:
        nonlocal last_number
        number, letter, symbol = match.groups()
        # A number may also be a street address, unless it is the next in sequence or starts the passage.
        if number and (match.start() < 2 or int(number) == last_number + 1 > 1):
            last_number = int(number)
        elif not symbol and letter not in byline_marks:
            return match[0]
        return MARK_START + (number or letter or symbol) + MARK_END

    parts = MARKED_SPAN.split(_BASELINE_MARK.sub(mark_match, text).replace(MARK_END + MARK_START, ","))
    texts, marks = [part.strip() for part in parts[::2]], [parse_marks(mark) for mark in parts[1::2]]
    # Some journals print each mark after its affiliation.
    has_trailing_marks = marks and lexicon.is_affiliation(texts[0]) and len(texts[-1]) < 2
    return list(zip([*marks, []] if has_trailing_marks else [[], *marks], texts, strict=True))


def _complete_departments(segments: list[tuple[list[str], str]]) -> Iterator[tuple[list[str], str]]:
    """Expand "Departments of ¹Surgery and ²Radiology, X Hospital" into two full affiliations."""
    prefix = ""
    for index, (marks, text) in enumerate(segments):
        next_prefix = _SHARED_PREFIX.search(text[-30:])
        address = text.removesuffix(next_prefix[0]) if next_prefix else text
        if prefix:
            tails = (_strip_address(other).partition(",")[2] for _, other in segments[index : index + 9])
            name = _strip_address(address)
            address = (
                f"{prefix} {name}" if "," in name else f"{prefix} {name},{next(filter(None, tails), '')}"
            )
            prefix = "" if "," in name else prefix
        yield marks, address
        prefix = f"{next_prefix[1]} of" if next_prefix else prefix


def _split_addresses(text: str) -> Iterator[str]:
    """Split `text` after each country that ends a line or precedes a semicolon."""
    start = 0
    for last_part in _LAST_PART.finditer(text):
        if lexicon.COUNTRY.search(last_part[0].rstrip()):
            yield text[start : last_part.end()]
            start = last_part.end()
    yield text[start:]


def _split_owners(text: str, people: Sequence[Person]) -> tuple[list[Person], str]:
    """Split "A. Berg and C. Dahl are with X" into the `people` that it starts with, and X."""
    ends = {}
    for person in people:
        start = 0
        while (start := text.find(person.surname, start + 1, 300)) > 0:
            if (
                (name_end := _NAME_END.match(text, start + len(person.surname)))
                and not lexicon.INSTITUTION.search(text, 0, start)
                and not _is_namesake(text[:start], person, people)
            ):
                ends[person] = name_end.end()
                break
    return list(ends), text[max(ends.values(), default=0) :]


def _is_namesake(prefix: str, person: Person, people: Sequence[Person]) -> bool:
    """Return whether `prefix` ends with the forename of another of `people` with `person`'s surname."""
    forename = _NAME_SEPARATOR.split(prefix)[-1].lstrip().partition(" ")[0].rstrip(".")
    matches = [
        other
        for other in people
        if other.surname == person.surname and "".join(other.forenames[:1]).startswith(forename)
    ]
    return bool(matches) and person not in matches


def _clean_address(text: str, vocabulary: WordSet) -> str:
    address = _strip_address(_TRAILER.split(unwrap_lines(text[:1000], vocabulary), 1)[0])
    is_unbalanced = address.endswith((")", "）")) and not re.search("[(（]", address)
    return address[:-1] if is_unbalanced else address


def _strip_address(text: str) -> str:
    address = text.strip(_PUNCTUATION).removeprefix("and ").removeprefix("From the ")
    return address.removesuffix(" and").removesuffix("\nand").strip(_PUNCTUATION)


def _is_address(text: str, is_linked: bool) -> bool:
    lowercase_ratio = compute_lowercase_ratio(text)
    is_address = (is_linked and "," in text and lowercase_ratio < 0.3) or (
        lowercase_ratio <= (0.65 if is_linked else 0.45) and lexicon.is_affiliation(text[:200])
    )
    return is_address and not (_NOTE.search(text.lower()) or lexicon.IMPRINT.match(text))
