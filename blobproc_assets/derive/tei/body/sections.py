"""Groups the main text into sections, and classifies them as body or back matter."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from blobproc_assets.derive.blocks import Block, Heading, ItemList, Paragraph
from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.heading_candidates import split_number
from blobproc_assets.derive.layout.lines import Style, is_same_size
from blobproc_assets.derive.layout.passages import Passage, Role
from blobproc_assets.derive.layout.text_flow import (
    MARK_END,
    MARK_START,
    WordSet,
    is_superscript,
    mark_runs,
    remove_markers,
    unwrap_lines,
)
from blobproc_assets.derive.tei.model import ArticleSection

Position = tuple[int, float]  # page number and y coordinate

_FRONT_LABEL = re.compile(
    r"(?i)(?:abstract|resum[oe]n?|résumé|ccs concepts|a ?r ?t ?i ?c ?l ?e +i ?n ?f ?o|highlights)\W*$"
)


def build_sections(
    passages: Sequence[Passage], references_end: Position | None, body_style: Style, vocabulary: WordSet
) -> list[ArticleSection]:
    """Split `passages` into sections at headings. `references_end` is the last reference's position."""
    sections = [ArticleSection()]
    positions: list[Position] = []
    text_index = None  # of the last paragraph of running text in the section
    for passage in passages:
        first_block = passage.blocks[0]
        heading = passage.heading
        if heading and not _FRONT_LABEL.match(first_block.text, 0, heading.length):
            sections.append(_start_section(first_block.text[: heading.length], vocabulary))
            positions.append((first_block.page, first_block.top))
            text, text_index = _remove_prefix(_mark_superscripts(passage), heading.length), None
            text = text.lstrip(" .:—–\t\n")
        elif passage.role is Role.CODE:
            text = passage.text
        elif is_main_text(passage, body_style):
            text = _mark_superscripts(passage)
        else:
            continue
        paragraphs = sections[-1].paragraphs
        if passage.resumes_paragraph and text_index is not None:
            paragraphs[text_index:] = [" ".join([*paragraphs[text_index:], unwrap_lines(text, vocabulary)])]
        elif text:
            text_index = len(paragraphs) if first_block.is_prose else text_index
            paragraphs.append(unwrap_lines(text, vocabulary))
    preamble, *headed_sections = sections
    kinds = _classify_sections(
        [(section.head, position) for section, position in zip(headed_sections, positions, strict=True)],
        references_end,
    )
    return [preamble] * bool(preamble.paragraphs) + [
        replace(section, kind=kind) if kind else section
        for section, kind in zip(headed_sections, kinds, strict=True)
    ]


def group_sections(blocks: Iterable[Block]) -> list[ArticleSection]:
    """Split the paragraphs and lists among `blocks` into sections at headings."""
    sections = [ArticleSection()]
    for block in blocks:
        if isinstance(block, Heading):
            sections.append(_start_section(block.text))
        elif isinstance(block, Paragraph | ItemList):
            sections[-1].blocks.append(block)
    return [section for section in sections if section.head or section.blocks]


def _mark_superscripts(passage: Passage) -> str:
    return mark_runs([line for block in passage.blocks for line in block.lines], is_superscript)


def _start_section(heading: str, vocabulary: WordSet = ()) -> ArticleSection:
    number, text = split_number(heading)
    if number.isalpha() and number.upper().strip("IVX"):
        number, text = "", heading  # GROBID keeps a letter label in the heading text.
    return ArticleSection(unwrap_lines(text, vocabulary).strip(" .:—–"), number)


def is_main_text(passage: Passage, body_style: Style) -> bool:
    """Return False for the labels of a figure, and the cells of an undetected table."""
    block = passage.blocks[0]
    if (
        passage.role in (Role.ITEM, Role.CODE)
        or passage.resumes_paragraph
        or any(part.is_prose for part in passage.blocks)
    ):
        return True
    return (
        passage.role is not Role.PLOT
        and is_same_size(block.style, body_style)
        and block.style.font == body_style.font
        and bool(lexicon.WORD.search(passage.text))
    )


def _classify_sections(
    headings: Sequence[tuple[str, Position]], references_end: Position | None
) -> Iterator[str]:
    """Yield each heading's back matter type, or "" for a body section.

    A declaration is back matter only after the last standard section. Before it, "Ethics" is a part of the
    methods.
    """
    appendix_index = next(
        (index for index, (text, _) in enumerate(headings) if index and lexicon.APPENDIX.match(text)),
        len(headings),
    )
    standard_indexes = {
        index for index, (text, _) in enumerate(headings[:appendix_index]) if lexicon.SECTION.match(text)
    }
    last_body_index = max(standard_indexes) if len(standard_indexes) > 1 else len(headings) / 3
    in_back_matter = is_after_references = False
    for index, (text, position) in enumerate(headings):
        kind = lexicon.classify_back_matter(text)
        if references_end and position > references_end and not is_after_references:
            in_back_matter = is_after_references = True
        if index in standard_indexes:  # Some journals put the methods after the references.
            in_back_matter = False
        elif index == appendix_index or kind == "acknowledgement":
            in_back_matter = True
        is_near_end = in_back_matter or index > last_body_index
        yield kind if kind and is_near_end else "annex" if in_back_matter else ""


def _remove_prefix(text: str, length: int) -> str:
    """Return marked `text` without its first `length` characters, not counting markers."""
    end = length
    while (missing_count := length - len(remove_markers(text[:end]))) and end < len(text):
        end += missing_count
    remainder = text[end:]
    return (
        remainder.replace(MARK_END, "", 1)
        if text.count(MARK_START, 0, end) > text.count(MARK_END, 0, end)
        else remainder
    )
