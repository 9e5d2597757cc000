"""Finds the reference lists of a document, and parses their entries."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import Style, StyledLine, is_same_size, is_same_style
from blobproc_assets.derive.layout.text_blocks import TextBlock
from blobproc_assets.derive.layout.text_flow import (
    MARK_END,
    MARK_START,
    WordSet,
    ends_sentence,
    is_italic,
    mark_runs,
    remove_markers,
    unwrap_lines,
)
from blobproc_assets.derive.tei.model import Person, Reference
from blobproc_assets.derive.tei.names import UPPER
from blobproc_assets.derive.tei.references.authors import (
    NameFormat,
    detect_name_format,
    has_initials,
    starts_with_name,
)
from blobproc_assets.derive.tei.references.citation import complete_reference, split_citations
from blobproc_assets.derive.tei.references.entries import DATE_CUE, KEY_LABEL, NUMBER_LABEL, split_entries
from blobproc_assets.derive.tei.references.locator import YEAR
from blobproc_assets.derive.tei.references.other_text import is_final_heading, starts_other_text

_INVERTED_NAME = re.compile(rf"{UPPER}[\w'’-]+(?:, {UPPER}\.| {UPPER}{{1,3}}[,.] )")  # Berg, A. or Berg AB,
_MARKED_LABEL = re.compile(
    rf"({MARK_START}?)(?:[\[［][^\[\]］]{{1,24}}[\]］]\.?|[(（]?\d{{1,4}}\s?[.)．）]*|[•▪●·*-])\s*"
)
_LEGENDS = re.compile(r"(?i)(?:figure|table)s?(?: (?:legends?|captions?))?$")
_LINK = re.compile(r"\S/|^\S+$")
_MAX_UNDATED_CHARS = 1500  # A list ends after this many characters without a date.


def find_references(
    blocks: Sequence[TextBlock], vocabulary: WordSet
) -> tuple[list[Reference], set[StyledLine]]:
    """Return the references in `blocks`, and the lines of their entries and headings."""
    references: list[Reference] = []
    used_lines: set[StyledLine] = set()
    heading_indexes = [
        index
        for index, block in enumerate(blocks)
        if len(block.lines[0].text) < 45 and _is_references_heading(blocks, index)
    ]
    for start, end in pairwise([*heading_indexes, len(blocks)]):
        heading, *below = blocks[start].lines
        list_blocks = [*([TextBlock.from_lines(below)] if below else []), *blocks[start + 1 : end]]
        list_references = _read_list(list_blocks, vocabulary, used_lines)
        if list_references:
            references += list_references
            used_lines.add(heading)
    if not references and (list_start := _find_list_without_heading(blocks)) is not None:
        references = _read_list(blocks[list_start:], vocabulary, used_lines)
    return references, used_lines


def _is_references_heading(blocks: Sequence[TextBlock], index: int) -> bool:
    """Return whether the block at `index` heads a reference list.

    A table column header "References" is excluded by its neighbours on the same baseline.
    """
    block = blocks[index]
    text = block.lines[0].text
    if (
        text[0].islower()
        or not (text[-1].isalpha() or text[-1] in ".:：")
        or not lexicon.REFERENCES.match(text)
    ):
        return False
    neighbours = [*blocks[max(0, index - 1) : index], *blocks[index + 1 : index + 2]]
    return not any(
        neighbour.page == block.page and abs(neighbour.top - block.top) < 2 and len(neighbour.text) < 40
        for neighbour in neighbours
    )


def _find_list_without_heading(blocks: Sequence[TextBlock]) -> int | None:
    """Return the index of the first block of a reference list that has no known heading, or None.

    Physics journals print no heading, and the lexicon lacks many languages.
    """
    for index in reversed(range(len(blocks))):
        number = NUMBER_LABEL.match(blocks[index].text)
        if (
            number
            and number[1] == "1"
            and _has_many_entries(blocks, index, _starts_numbered_entry, min_count=3)
        ):
            return index
    for index in range(len(blocks) // 3, len(blocks)):
        if _INVERTED_NAME.match(blocks[index].text) and _has_many_entries(
            blocks, index, _INVERTED_NAME.match, min_count=5
        ):
            return index
    return None


def _starts_numbered_entry(text: str) -> bool:
    number = NUMBER_LABEL.match(text)
    return number is not None and starts_with_name(text[number.end() :])


def _has_many_entries(
    blocks: Sequence[TextBlock], index: int, starts_entry: Callable[[str], object], min_count: int
) -> bool:
    """Return whether the 40 lines from block `index` have `min_count` entry starts and as many years."""
    lines = [line.text for block in blocks[index : index + 16] for line in block.lines[:40]][:40]
    return sum(bool(starts_entry(text)) for text in lines) >= min_count <= len(YEAR.findall(" ".join(lines)))


def _read_list(
    blocks: Sequence[TextBlock], vocabulary: WordSet, used_lines: set[StyledLine]
) -> list[Reference]:
    lines = list(_iter_list_lines(blocks))
    entries, is_labelled = split_entries(lines)
    references: list[Reference] = []
    entry_lines: list[StyledLine] = []
    texts = [
        _split_label(unwrap_lines(mark_runs(entry, is_italic), vocabulary), is_labelled) for entry in entries
    ]
    raw_texts = [remove_markers(text) for _, text in texts]
    name_format = detect_name_format(remove_markers(text[:200]) for _, text in texts[:7])
    for entry, (label, text), parts in zip(
        entries, texts, split_citations(raw_texts, name_format), strict=True
    ):
        previous_authors = references[-1].authors if references else ()
        reference = complete_reference(parts, label, _find_italics(text), previous_authors)
        if references and not is_labelled and _is_continuation(references[-1], reference):
            references[-1] = parse_reference(f"{references[-1].raw} {text}", previous_authors, name_format)
            entry_lines += entry
        elif is_labelled or _is_citation(reference):
            references.append(reference)
            entry_lines += entry
    if 2 * sum(bool(reference.year or reference.url or reference.doi) for reference in references) <= len(
        references
    ):
        return []
    used_lines.update(entry_lines)
    return references


def parse_reference(
    entry: str,
    previous_authors: Sequence[Person] = (),
    name_format: NameFormat | None = None,
) -> Reference:
    """Parse `entry`, whose italics are marked. A leading dash stands for `previous_authors`."""
    (parts,) = split_citations([remove_markers(entry)], name_format)
    return complete_reference(parts, "", _find_italics(entry), previous_authors)


def _find_italics(entry: str) -> list[str]:
    return [part.partition(MARK_END)[0].strip(" .,") for part in entry.split(MARK_START, 20)[1:]]


def _split_label(text: str, is_labelled: bool) -> tuple[str, str]:
    label = _MARKED_LABEL.match(text) if is_labelled or text[0] in "•▪●·*" else None
    if not label:
        return "", text
    remainder = (label[1] + text[label.end() :]).replace(MARK_START + MARK_END, "")
    return label[0].strip(f"{MARK_START}[]().［］（）．•▪●·* "), remainder.lstrip()


def _is_continuation(previous: Reference, reference: Reference) -> bool:
    """Return whether `reference` is only the journal and pages that `previous` lacks."""
    has_own_fields = reference.authors or reference.organisation or reference.title
    is_previous_complete = previous.publication.volume or previous.url or previous.doi
    return bool(reference.publication.first_page) and not (has_own_fields or is_previous_complete)


def _is_citation(reference: Reference) -> bool:
    if lexicon.IMPRINT.match(reference.raw) or len(reference.raw) < 20:
        return False
    if not (reference.year or DATE_CUE.search(reference.raw)):
        return len(reference.raw) < 300 and has_initials(reference.authors[:1])
    return bool(reference.authors or reference.organisation or len(reference.raw) < 300)


def _iter_list_lines(blocks: Sequence[TextBlock]) -> Iterator[StyledLine]:
    """Yield the lines in the font size of the first references, up to the next document part."""
    dated_lines = list(
        islice((line for block in blocks[:15] for line in block.lines if YEAR.search(line.text)), 5)
    )
    if not dated_lines:
        return
    style = Counter(line.style for line in dated_lines).most_common(1)[0][0]
    undated_chars, is_interrupted, page = 0, False, blocks[0].page
    last_page = max(block.page for block in blocks)
    final_heading: TextBlock | None = None
    last_block: TextBlock | None = None
    for index, block in enumerate(blocks):
        if undated_chars > _MAX_UNDATED_CHARS or block.page > min(page + 3, last_page):
            return
        if _is_other_part(block, style):
            is_interrupted = True
            if is_final_heading(block.lines[0].text):
                # Only another column of the same page can continue the list.
                last_page, final_heading = block.page, final_heading or block
            continue
        if final_heading and block.top > final_heading.top and block.left < final_heading.right:
            continue
        is_similar = abs(block.style.size - style.size) < 0.07 * style.size or _has_link_font(
            block, last_block, style
        )
        # Floats and closing statements may sit inside a list, which then resumes.
        if is_similar and (
            not is_interrupted
            or _resumes_list(blocks[index : index + 3])
            or _resumes_entry(block, last_block)
        ):
            is_interrupted, page, last_block = False, block.page, block
            undated_chars = 0 if DATE_CUE.search(block.text) else undated_chars + len(block.text)
            yield from block.lines


def _has_link_font(block: TextBlock, previous: TextBlock | None, style: Style) -> bool:
    """Return whether `block` is in the list, and only the font of a URL or DOI differs from `style`."""
    is_in_list = is_same_size(block.lines[0].style, style) or (previous and block.is_next_line_of(previous))
    return bool(is_in_list and _LINK.search(block.text))


def _resumes_entry(block: TextBlock, previous: TextBlock | None) -> bool:
    """Return whether `block` is the remainder of an entry that a float interrupted after `previous`."""
    return (
        previous is not None
        and block.text[0].islower()
        and not ends_sentence(previous.text)
        and bool(YEAR.search(block.text, 0, 300))
    )


def _is_other_part(block: TextBlock, style: Style) -> bool:
    first_line = block.lines[0]
    if block.is_plot or (block.table and not YEAR.search(block.text)):
        return True
    if lexicon.CAPTION.match(block.text) or starts_other_text(block.text[:160].replace("\n", " ")):
        return True
    is_prominent = (
        not is_same_style(first_line.runs[0][1], style) or first_line.text.isupper() or len(block.text) < 40
    )
    if (
        is_prominent
        and not first_line.text[0].islower()
        and first_line.text[0].isalpha()
        and (
            lexicon.classify_back_matter(first_line.text)
            or is_final_heading(first_line.text)
            or _LEGENDS.match(first_line.text)
        )
    ):
        return True
    is_larger = block.style.size > style.size and not is_same_size(block.style, style)
    is_bold = (
        first_line.runs[0][1].bold
        and first_line.runs[-1][1].bold
        and not style.bold
        and len(block.lines) == 1
    )
    return (is_larger or is_bold) and len(block.text) > 5 and not re.search(r"\d\d|[.,]$", block.text)


def _resumes_list(blocks: Sequence[TextBlock]) -> bool:
    first_text = blocks[0].text
    label = NUMBER_LABEL.match(first_text) or KEY_LABEL.match(first_text)
    prefix = first_text[label.end() if label else 0 :][:200].replace("\n", " ")
    text = " ".join(block.text for block in blocks)[:600]
    is_sentence = not re.match(r"[^.,]{1,30}[.,(]", prefix) or len(re.findall(r" [a-z]{3}", prefix[:40])) > 3
    return not is_sentence and starts_with_name(prefix) and bool(YEAR.search(text))
