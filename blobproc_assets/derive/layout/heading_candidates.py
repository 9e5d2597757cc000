"""Selects the blocks whose text and style have the form of a heading."""

import re
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import SCRIPT_SIZE_RATIO, Style, is_same_size, is_same_style
from blobproc_assets.derive.layout.monospace import is_monospaced
from blobproc_assets.derive.layout.text_blocks import LARGE_SIZE_RATIO, TextBlock, Typography
from blobproc_assets.derive.layout.text_flow import count_letters, ends_sentence, normalize_key

DISPLAY_SIZE_RATIO = 1.2  # of the body text
_MAX_HEADING_CHARS = 190
_MAX_BOOKMARKED_CHARS = 400

_NUMBER = re.compile(
    r"(\d{1,2}(?:\.\d{1,2}){0,4}|[A-H](?:\.\d{1,2})+|[ivx]{1,4}(?=\))|(?:[IVX]{1,5}|[A-H])(?=[.)\t]))"
    r"(?:[.)](?!\d)\s*|\s+)(?:\|\s*)?(?=[^\W_]|[“\"‘(]|[.<${/_-]{1,2}[^\W\d])"
)
_COPYRIGHT = re.compile(r"©|c⃝|[Cc]opyright \W*(?:\(c\) )?\d{4}")
_YEAR_OR_SPACE = re.compile(r"\b[12]\d{3}\b| ")
_QUOTATION = re.compile(r"(?s)[“\"‘].*[.!?…][”\"’]")
_LEADER_AND_NUMBER = re.compile(r"[.…\s]*\d{1,4}")
_PAGE_REFERENCE = re.compile(r"\t\d{1,4}$")
_BARE_NUMBER = re.compile(r"[\d.()\s]+")
_STATEMENT = re.compile(
    r"(?i)(?:theorem|lemma|proof|proposition|corollary|definition|remark|example|algorithm|step|note|source"
    r"|hypothesis|assumption|claim|input|output|h\d|rq\d)s?\b ?(?:[\d.:(]|$|of the)"
)
# Each alternative starts with a literal, which `re` searches for much faster.
_FORMULA_OR_CELLS = re.compile(
    r"=|<|>|≤|≥|±|∑|∫|@|\{|\}|:(?:(?<=http:)|(?<=https:))|\t.*\t|  {5}(?:\S.*)? {6}|,$|;$|\. ?\. ?\. ?\."
)


@dataclass(frozen=True, slots=True)
class HeadingCandidate:
    index: int
    raw_text: str
    number: str
    text: str
    style: Style
    is_known: bool  # listed in the outline, or a standard heading
    is_run_in: bool = False
    has_body_style: bool = False
    is_bookmarked: bool = False  # listed in the outline, and emphasised

    @property
    def style_key(self) -> Hashable:
        """The grouping key that headings of one level share."""
        level = (self.number.count("."), self.text.isupper()) if self.has_body_style else None
        style = self.style
        return (
            style.font,
            round(style.size),
            style.emphasis,
            style.color,
            self.is_run_in,
            bool(self.number),
            level,
        )

    @property
    def is_lowercase(self) -> bool:
        """Whether the text starts like a fragment of a sentence, or like the name of a command."""
        return self.text[0].islower() and not (self.number or self.is_known)

    @property
    def is_sentence(self) -> bool:
        """Whether the text has the form of a quotation or a note."""
        text = self.text
        return not self.number and (
            text[0] in '“"‘' or (len(text) > 60 and (text[-1] in ".”" or "," in text))
        )


def split_number(text: str) -> tuple[str, str]:
    number = _NUMBER.match(text)
    return (number[1], text[number.end() :]) if number else ("", text)


def get_bookmark_key(text: str) -> str:
    """Return the key that a heading shares with its bookmark, whether or not each has the number."""
    if lexicon.CHAPTER_WORD.match(text) and (number := lexicon.CHAPTER_NUMBER.match(text)):
        text = text[number.end() :] or text
    return normalize_key(split_number(text)[1])


def is_emphasised(style: Style, body_style: Style) -> bool:
    return style.size > LARGE_SIZE_RATIO * body_style.size or (
        style.size > 0.97 * body_style.size and style.bold > body_style.bold
    )


def build_candidate(
    blocks: Sequence[TextBlock], index: int, typography: Typography, bookmarks: Container[str]
) -> HeadingCandidate | None:
    block, body_style = blocks[index], typography.body
    if block.table or block.lines[0].runs[0][1].superscript or block.style.size < 0.78 * body_style.size:
        return None
    if is_emphasised(block.style, body_style) and (
        candidate := _build_explicit_candidate(blocks, index, body_style, bookmarks)
    ):
        return candidate
    if (block.text[0].islower() and len(block.text) > 60) or _is_code(block, typography):
        return None
    candidate = _build_inferred_candidate(blocks, index, body_style, bookmarks)
    if candidate and (_is_label(block) or _is_contents_entry(blocks, index)):
        return None
    return candidate


def _build_explicit_candidate(
    blocks: Sequence[TextBlock], index: int, body_style: Style, bookmarks: Container[str]
) -> HeadingCandidate | None:
    """Return a candidate of any wording, if the block has a bookmark, or is bold with a subsection number."""
    block = blocks[index]
    if len(block.text) > _MAX_BOOKMARKED_CHARS or is_same_style(block.lines[-1].runs[-1][1], body_style):
        return None
    number, text = split_number(block.text)
    is_bookmarked = bool(bookmarks) and len(key := get_bookmark_key(block.text)) > 1 and key in bookmarks
    is_large = block.style.size > LARGE_SIZE_RATIO * body_style.size
    is_subsection = (
        "." in number and block.style.bold and (is_large or len(block.lines) == 1) and count_letters(text) > 1
    )
    if not (is_bookmarked or is_subsection) or _is_contents_entry(blocks, index):
        return None
    is_known = is_bookmarked or _is_standard_heading(text)
    return HeadingCandidate(
        index, block.text, number, text, block.style, is_known, is_bookmarked=is_bookmarked
    )


def _is_label(block: TextBlock) -> bool:
    """Return whether `block` is a copyright notice or the label of a warning."""
    return bool(lexicon.ADMONITION.fullmatch(block.text) or _COPYRIGHT.search(block.text, 0, 40))


def _is_code(block: TextBlock, typography: Typography) -> bool:
    style = block.style
    return (
        is_monospaced(block.lines[0], typography.code_fonts)
        and style.size < (LARGE_SIZE_RATIO if style.bold else DISPLAY_SIZE_RATIO) * typography.body.size
    )


def _build_inferred_candidate(
    blocks: Sequence[TextBlock], index: int, body_style: Style, bookmarks: Container[str]
) -> HeadingCandidate | None:
    """Return a candidate if the block, or its emphasised start, is worded like a heading."""
    block = blocks[index]
    is_long = len(block.text) > _MAX_HEADING_CHARS or len(block.lines) > 4
    ends_in_body_size = is_same_size(block.lines[-1].style, body_style)
    if is_long and not ends_in_body_size:
        return None
    prefix_length, prefix_style = _measure_emphasised_prefix(block, body_style)
    is_run_in = ends_in_body_size and _is_run_in_heading(block, prefix_length, body_style)
    if is_long and not is_run_in:
        return None
    if block.text[-1] == "。":
        return None
    raw_text, style = (block.text[:prefix_length], prefix_style) if is_run_in else (block.text, block.style)
    number, text = split_number(raw_text)
    is_large = style.size > LARGE_SIZE_RATIO * body_style.size
    if not _is_heading_text(text) or (not is_large and _STATEMENT.match(text)):
        return None
    is_known = bool(bookmarks and normalize_key(text) in bookmarks) or _is_standard_heading(text)
    if not (is_known or number) and (
        (text[0].islower() and not is_large) or _QUOTATION.match(text) or lexicon.IMPRINT.match(text)
    ):
        return None
    # A plain number, unlike "2.1", also starts the items of a list.
    max_sentence_length = 100 if "." in number or style.bold else 25 if number.isdigit() else 60
    if len(text) > max_sentence_length and text[-1] == "." and not (is_known or is_run_in or is_large):
        return None
    if not (is_known or is_run_in or is_large or number) and _is_lead_in(block):
        return None
    has_body_style = not is_run_in and _has_body_style(blocks, index, body_style)
    if has_body_style or not (is_run_in or prefix_length >= len(block.text) - 2):
        has_heading_cue = is_known or (
            text[-1] != "."
            and not text[0].islower()
            and (number or text.isupper() or _has_heading_spacing(blocks, index))
        )
        if not (has_heading_cue and _follows_complete_sentence(blocks, index)):
            return None
        if _is_list_item(blocks, index, number):
            return None
    return HeadingCandidate(index, raw_text, number, text, style, is_known, is_run_in, has_body_style)


def _is_lead_in(block: TextBlock) -> bool:
    """Return whether `block` is a sentence that ends in a colon, or a bold label with a plain value."""
    runs = block.lines[0].runs
    (label, label_style), value_style = runs[0], runs[-1][1]
    return (block.text[-1] == ":" and len(block.text) > 60) or (
        label_style.bold > value_style.bold and label.rstrip().endswith(":")
    )


def _has_body_style(blocks: Sequence[TextBlock], index: int, body_style: Style) -> bool:
    """Return whether the block at `index` has the style of the body, or of the paragraph after it."""
    style = blocks[index].style
    if style.size >= 1.045 * body_style.size:
        return False
    if (
        style.font.startswith("Type3") and len(blocks[index].text) > 40
    ):  # One face can have a name on each page.
        return True
    return is_same_style(style.with_size(body_style.size), body_style) or any(
        block.is_prose and len(block.lines) > 1 and block.style is style and not (style.bold or style.italic)
        for block in blocks[index + 1 : index + 2]
    )


def _is_contents_entry(blocks: Sequence[TextBlock], index: int) -> bool:
    """Return whether the block at `index` has a page number, or is numbered and between lines that do."""
    block = blocks[index]
    if lexicon.ends_with_leader(block.text) or _PAGE_REFERENCE.search(block.text[-8:]):
        return True
    neighbours = (*blocks[index - 1 : index], *blocks[index + 1 : index + 2])
    if block.text[0].isdigit() and sum(lexicon.ends_with_leader(other.text) for other in neighbours) == 2:
        return True
    return any(
        abs(other.top - block.bottom) < 2
        and other.page == block.page
        and _LEADER_AND_NUMBER.fullmatch(other.text)
        for other in blocks[index + 1 : index + 2]
    )


def _is_list_item(blocks: Sequence[TextBlock], index: int, number: str) -> bool:
    """Return whether a block adjacent to `index` has the same style, and a number of the same form."""
    block = blocks[index]
    return bool(number) and any(
        neighbour is not block
        and (other_number := split_number(neighbour.text)[0])
        and (other_number.isdigit(), other_number.count(".")) == (number.isdigit(), number.count("."))
        and is_same_style(neighbour.style, block.style)
        for neighbour in blocks[max(0, index - 1) : index + 2]
    )


def _is_standard_heading(text: str) -> bool:
    return len(text) < 60 and bool(
        lexicon.SECTION.match(text)
        or lexicon.REFERENCES.match(text)
        or lexicon.ABSTRACT.fullmatch(text)
        or lexicon.classify_back_matter(text)
    )


def _measure_emphasised_prefix(block: TextBlock, body_style: Style) -> tuple[int, Style]:
    """Return the length and style of the prefix of `block` whose style differs from `body_style`."""
    length, prefix_style = 0, None
    for line in block.lines[:4]:
        line_offset = 0
        for text, style in line.runs:
            if not is_same_style(style, body_style):
                prefix_style = prefix_style or style
            elif len(text.strip()) > 2 if prefix_style else not _BARE_NUMBER.fullmatch(text):
                return (length + line_offset, prefix_style) if prefix_style else (0, body_style)
            line_offset += len(text)
        length += len(line.text) + 1
    return (length - 1, prefix_style) if prefix_style else (0, body_style)


def _is_run_in_heading(block: TextBlock, prefix_length: int, body_style: Style) -> bool:
    """Return whether the first `prefix_length` characters are a separate phrase before a sentence."""
    if not 0 < prefix_length <= 130:
        return False
    prefix, remainder = block.text[:prefix_length].rstrip(), block.text[prefix_length:].lstrip()
    if len(remainder) < 25 or not prefix or prefix[0].islower() or remainder.lstrip(".:—– ")[:1].islower():
        return False
    style = block.lines[0].runs[0][1]
    is_terminated = prefix[-1] in ".:?—" or remainder[0] in ".:—" or block.text[prefix_length - 1] in "\t\n"
    return (is_terminated or style.bold) and style.size > SCRIPT_SIZE_RATIO * body_style.size


def _is_heading_text(text: str) -> bool:
    letter_count = count_letters(text)
    if letter_count < (2 if text[:1] > "\u3000" else 3):
        return False
    if letter_count < 0.55 * len(text) and letter_count < 0.55 * len(_YEAR_OR_SPACE.sub("", text)):
        return False
    has_valid_start = text[0].isalnum() or text[0] in '“"‘¿§'
    return has_valid_start and not (
        _FORMULA_OR_CELLS.search(text) or lexicon.CAPTION.match(text) or lexicon.KEYWORDS.match(text)
    )


def _has_heading_spacing(blocks: Sequence[TextBlock], index: int) -> bool:
    """Return whether the block at `index` is short and has more space above than the line spacing."""
    if not 0 < index < len(blocks) - 1:
        return False
    previous, block, next_block = blocks[index - 1 : index + 2]
    if (
        len(next_block.lines) < 2
        or len(block.text) > 55
        or not block.text[-1].isalpha()
        or not previous.is_prose
    ):
        return False
    line_spacing = next_block.lines[1].y - next_block.top
    return block.top - previous.bottom > 1.4 * line_spacing and block.left < next_block.lines[0].left + 3


def _follows_complete_sentence(blocks: Sequence[TextBlock], index: int) -> bool:
    """Return whether the block at `index` does not continue the preceding paragraph."""
    previous = blocks[index - 1]
    return (
        not index
        or len(previous.lines) == 1
        or previous.page != blocks[index].page
        or ends_sentence(previous.text)
    )
