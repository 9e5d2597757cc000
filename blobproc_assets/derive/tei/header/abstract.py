"""Finds the abstract by its label or position, and determines where it ends."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import (
    Style,
    StyledLine,
    find_dominant_style,
    is_same_size,
    is_same_style,
)
from blobproc_assets.derive.layout.text_blocks import TextBlock
from blobproc_assets.derive.layout.text_flow import (
    WordSet,
    compute_lowercase_ratio,
    ends_sentence,
    unwrap_lines,
)
from blobproc_assets.derive.tei.header.keywords import find_keywords_label

_MAX_ABSTRACT_CHARS = 4500
_MAX_BLOCKS = 40
_MAX_SUBHEADING_CHARS = 40

_FIRST_SECTION = re.compile(r"(?:1|I)[.)]?\s*\|?\s+[A-ZÀ-Þ].{0,75}$")
_ENGLISH_LABEL = re.compile(r"(?i)a ?b ?s ?t ?r ?a ?c ?t|summary")
_LOWERCASE_LABEL = re.compile(r"abstract(?::|\n|$)|summary:")  # in small capitals
_SENTENCE_END = re.compile(r"[.?!](?<=[\w)\]%\"'].)(?![\w/])|(?: [a-z]+,?){12}|:$")
_PART_NAME = re.compile(rf"(?m)(?:^|(?<=\. ))(?=[A-Z]){lexicon.ABSTRACT_PART.pattern}")
_NOTICE = re.compile(
    r"(?i)creative\s*commons|all rights reserved|terms (?:and conditions|of use)|@"
    r"|correspond\w+ (?:author|concerning|to)"
    r"|this (?:article|work|manuscript|version) (?:is|was|has been) (?:an open|publ|licen|distr|supp|fund"
    r"|accep)"
)
_TRAILING_COPYRIGHT = re.compile(
    r"(?:^|(?<=[.)]) )(?:Copyright )?(?:c⃝|\(c\)|\S) ?(?:19|20)\d\d [A-Z].{0,150}$"
)


@dataclass(frozen=True, slots=True)
class Abstract:
    paragraphs: list[str] = field(default_factory=list)
    lines: list[StyledLine] = field(default_factory=list)
    label: str = ""
    translation_lines: list[StyledLine] = field(default_factory=list)  # of abstracts in other languages


def find_abstract(
    blocks: Sequence[TextBlock],
    title: TextBlock | None,
    body_style: Style,
    language: str,
    vocabulary: WordSet,
) -> Abstract:
    """Return the abstract in the front matter `blocks`. Of several, prefer the one in `language`."""
    title_page = title.page if title else blocks[0].page if blocks else 0
    labels: list[tuple[tuple[bool, bool], TextBlock, str]] = []
    for block in blocks:
        if block.page > title_page and lexicon.INTRODUCTION.match(block.text):
            break
        if labels and block.page > max(title_page, labels[-1][1].page) + 1:
            break
        # On later pages, a "Summary" is the conclusion of a short paper.
        if (label := _match_label(block)) and (block.page <= title_page + 1 or "summ" not in label.lower()):
            is_other_language = bool(_ENGLISH_LABEL.search(label)) != (language in ("en", ""))
            labels.append(((is_other_language, "summ" in label.lower()), block, label))
    abstracts = [
        abstract
        for _, block, label in sorted(labels, key=lambda entry: entry[0])[:4]
        if (abstract := _read_labelled_abstract(blocks, block, label, vocabulary))
    ]
    if abstracts:
        is_english = bool(_ENGLISH_LABEL.search(abstracts[0].label))
        translations = [
            other for other in abstracts if bool(_ENGLISH_LABEL.search(other.label)) != is_english
        ]
        return replace(
            abstracts[0], translation_lines=[line for other in translations for line in other.lines]
        )
    return _find_unlabelled_abstract(blocks, title, body_style, vocabulary) if title else Abstract()


def _match_label(block: TextBlock) -> str:
    text, runs = block.text, block.lines[0].runs
    if text[0].islower() and not (text.startswith(("a b s", "s u m")) or _LOWERCASE_LABEL.match(text)):
        return ""
    label = lexicon.ABSTRACT.match(text)
    if not label and (text[:3].lower() == "abs" or (len(runs) > 1 and len(runs[0][0].split()) == 1)):
        label = lexicon.ABSTRACT_WORD.match(text)
    return label[0] if label else ""


def _read_labelled_abstract(
    blocks: Sequence[TextBlock], label_block: TextBlock, label: str, vocabulary: WordSet
) -> Abstract | None:
    first_block = (
        label_block if len(label_block.text) > len(label) else _find_text_near_label(label_block, blocks)
    )
    if first_block is None:
        return None
    parts = _collect_blocks(first_block, blocks)
    paragraphs = _join_paragraphs(
        [first_block.text.removeprefix(label), *(part.text for part in parts[1:])], vocabulary
    )
    lines = [line for part in (label_block, *parts) for line in part.lines]
    text = " ".join(paragraphs)
    # A subtitle or a code listing may also start with a word such as "Abstract" or "Synopsis".
    has_sentence = not text.isascii() or _SENTENCE_END.search(text)
    return Abstract(paragraphs, lines, label.strip()) if len(text) > 60 and has_sentence else None


def _find_text_near_label(label: TextBlock, blocks: Sequence[TextBlock]) -> TextBlock | None:
    """Return the nearest text block below or right of a standalone `label`, else a following block."""

    def is_text(block: TextBlock) -> bool:
        return bool(block.is_prose or lexicon.ABSTRACT_PART.match(block.text)) and not _ends_abstract(block)

    nearby_blocks = [
        other
        for other in blocks
        if other.page == label.page and other.top > label.top - 6 and other.right > label.left
    ]
    nearby_blocks.sort(key=lambda block: block.top + max(0, block.left - label.right) / 4)
    following = blocks[blocks.index(label) + 1 :][:2]
    return next(filter(is_text, [*nearby_blocks, *following]), None)


def _find_unlabelled_abstract(
    blocks: Sequence[TextBlock], title: TextBlock, body_style: Style, vocabulary: WordSet
) -> Abstract:
    """Return the first passage below `title`, if it is distinct from the body text."""
    below = sorted(
        (other for other in blocks if other.page == title.page and other.top > title.bottom),
        key=lambda other: other.top,
    )
    heading: TextBlock | None = None  # of the first section, whose column has no abstract below it
    for block in below[:60]:
        is_introduction = lexicon.INTRODUCTION.match(block.text)
        if (is_introduction and block.overlaps(title)) or lexicon.ends_with_leader(block.text):
            break
        if is_introduction or (
            block.style.size > 1.15 * body_style.size and _FIRST_SECTION.match(block.text)
        ):
            heading = block
        if not _is_abstract_text(block) or (heading and block.overlaps(heading)):
            continue
        parts = _collect_blocks(block, blocks)
        length = sum(len(part.text) for part in parts)
        min_length = 80 if block.style.size > 1.1 * body_style.size else 150
        if min_length < length < _MAX_ABSTRACT_CHARS and _is_distinct_from_body(parts, blocks, body_style):
            lines = [line for part in parts for line in part.lines]
            return Abstract(_join_paragraphs([part.text for part in parts], vocabulary), lines)
        if length > 150:
            break
    return Abstract()


def _is_abstract_text(block: TextBlock) -> bool:
    text = block.text
    if not block.is_prose or block.width < 150 or text[0].islower() or block.lines[0].runs[0][1].superscript:
        return False
    is_other = _ends_abstract(block) or lexicon.CAPTION.match(text) or _NOTICE.search(text, 0, 300)
    return not is_other and "." in text and compute_lowercase_ratio(text) > 0.45


def _is_distinct_from_body(
    parts: Sequence[TextBlock], blocks: Sequence[TextBlock], body_style: Style
) -> bool:
    """Return whether `parts` differ from the body in style or width, or precede the introduction."""
    following = [block for block in blocks if (block.page, block.top) > (parts[-1].page, parts[-1].bottom)]
    if any(
        lexicon.KEYWORDS.match(other.text) or lexicon.INTRODUCTION.match(other.text)
        for other in following[:25]
    ):
        return True
    column = next(
        (block for block in following if len(block.lines) > 2 and is_same_style(block.style, body_style)),
        parts[0],
    )
    return not is_same_style(parts[0].style, body_style) or abs(column.width - parts[0].width) > 15


def _ends_abstract(block: TextBlock) -> bool:
    terminators = (lexicon.KEYWORDS, lexicon.IMPRINT, _FIRST_SECTION)
    return any(pattern.match(block.text) for pattern in terminators) or bool(_match_label(block))


def _collect_blocks(first_block: TextBlock, blocks: Sequence[TextBlock]) -> list[TextBlock]:
    """Return the abstract's blocks from `first_block` on, across columns while it is incomplete."""
    parts = [first_block]
    style: Style | None = None
    while len(parts) < _MAX_BLOCKS and sum(len(part.text) for part in parts) < _MAX_ABSTRACT_CHARS:
        last_block = parts[-1]
        style = style or (_find_text_style(last_block) if last_block.is_prose else None)
        below = [
            other
            for other in blocks
            if other.page == last_block.page and other.top > last_block.bottom and other.overlaps(last_block)
        ]
        following = min(below, key=lambda block: block.top, default=None)
        if following and lexicon.KEYWORDS.match(following.text):
            break
        if not (following and _continues_abstract(following, parts, style)):
            following = _find_continuation(parts, blocks, style) if style else None
        if following is None or following in parts:
            break
        parts.append(following)
    while len(parts) > 1 and len(parts[-1].text) < 30 and not ends_sentence(parts[-1].text):
        parts.pop()
    return parts


def _find_text_style(block: TextBlock) -> Style:
    """Return the style of `block`, whose first line may be mostly a label, and its last an italic name."""
    return find_dominant_style([run for line in block.lines[-4:] for run in line.runs])


def _lacks_conclusion(parts: Sequence[TextBlock]) -> bool:
    """Return whether `parts` are a structured abstract without a conclusion."""
    names = [name[0].lower() for part in parts for name in _PART_NAME.finditer(part.text)]
    return len(names) > 1 and not any(name.startswith(("conclus", "interpretation")) for name in names)


def _continues_abstract(block: TextBlock, parts: list[TextBlock], style: Style | None) -> bool:
    """Return whether `block`, directly below `parts`, is part of the same abstract."""
    line_spacing = max(
        (part.lines[1].y - part.top for part in parts if len(part.lines) > 1), default=1.3 * block.style.size
    )
    blank_lines = (block.top - parts[-1].bottom - line_spacing) / block.style.size
    if blank_lines > 2.2 or _ends_abstract(block):
        return False
    if style is None:
        return True
    if lexicon.INTRODUCTION.match(block.lines[0].text):
        return False
    is_named_part = lexicon.ABSTRACT_PART.match(block.text)
    if is_named_part and len(block.text) < _MAX_SUBHEADING_CHARS:
        return len(parts[0].text) < _MAX_SUBHEADING_CHARS or _lacks_conclusion(parts)
    if not is_same_size(block.lines[-1].style, style):
        return False
    if is_named_part or not ends_sentence(parts[-1].text) or block.text[0] == "•":
        return True
    has_same_width = len(block.lines) == 1 or abs(block.right - max(part.right for part in parts)) < 30
    is_text = block.is_prose or block.text.endswith(".")
    return is_text and has_same_width and blank_lines < 1.2 and is_same_style(block.style, style)


def _find_continuation(parts: list[TextBlock], blocks: Sequence[TextBlock], style: Style) -> TextBlock | None:
    """Return the block in the next column or page that continues incomplete `parts`, or None."""
    last_block = parts[-1]
    is_mid_sentence = not ends_sentence(last_block.text)
    is_full_line = last_block.lines[-1].right > max(part.right for part in parts) - 60
    if not (is_full_line if is_mid_sentence else _lacks_conclusion(parts)):
        return None
    for block in blocks[blocks.index(last_block) + 1 :]:
        is_in_later_column = block.page == last_block.page + 1 or (
            block.page == last_block.page and block.left > last_block.right
        )
        if is_in_later_column and lexicon.INTRODUCTION.match(block.text):
            break
        if is_in_later_column and is_same_size(block.style, style) and not _ends_abstract(block):
            is_similar = is_same_style(block.style, style) and (is_mid_sentence or block.is_prose)
            if is_similar or lexicon.ABSTRACT_PART.match(block.text):
                return block
    return None


def _join_paragraphs(texts: Sequence[str], vocabulary: WordSet) -> list[str]:
    paragraphs: list[str] = []
    for text in texts:
        keywords = find_keywords_label(text)
        abstract_text = text[: keywords.start()] if keywords else text
        if paragraphs and not ends_sentence(paragraphs[-1]):
            paragraphs[-1] += "\n" + abstract_text
        else:
            paragraphs.append(abstract_text)
        if keywords:
            break
    paragraphs = [unwrap_lines(text, vocabulary) for text in paragraphs]
    paragraphs[-1] = _TRAILING_COPYRIGHT.sub("", paragraphs[-1])
    return list(filter(None, paragraphs))
