"""Joins lines into running text, marks styled runs, and provides text predicates."""

import re
import string
from collections.abc import Callable, Container, Iterable
from operator import attrgetter

from blobproc_assets.derive.layout.lines import Style, StyledLine
from blobproc_assets.derive.text_normalization import join_hyphens

# Normalized text has no control characters, so these cannot come from a document.
MARK_START, MARK_END = "\x02", "\x03"
is_italic, is_superscript = attrgetter("italic"), attrgetter("superscript")
WordSet = Container[str]

_SENTENCE_END = re.compile(r"[.!?:。！？][\"'”’)\]]*(?:[\[(]?\d[\d,–\-\]\[ ]*\)?)?$")
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff]")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_NOT_LETTER_BYTES = bytes(range(128)).translate(None, string.ascii_letters.encode())
_NOT_ALPHANUMERIC_BYTES = _NOT_LETTER_BYTES.translate(None, string.digits.encode())
_UNSPACED_BREAK = re.compile(r"\n(?:(?<=[-–/]\n)(?<! .\n)|(?<=[\u3000-\u9fff，；：）]\n)(?=[\u3000-\u9fff]))")


def unwrap_lines(text: str, vocabulary: WordSet = ()) -> str:
    """Join the lines of `text` into one, dehyphenating words with `vocabulary`."""
    if "\n" in text:
        if "-\n" in text:
            text = join_hyphens(text, vocabulary)
        text = _UNSPACED_BREAK.sub("", text).replace("\n", " ")
    return " ".join(text.split()) if "  " in text or "\t" in text else text.strip()


def mark_runs(lines: Iterable[StyledLine], is_marked: Callable[[Style], bool]) -> str:
    """Return the text of `lines`, with MARK_START and MARK_END around runs that satisfy `is_marked`."""
    parts = []
    for line in lines:
        for _, style in line.runs:
            if is_marked(style):
                runs = [
                    MARK_START + text + MARK_END if is_marked(run_style) else text
                    for text, run_style in line.runs
                ]
                parts.append(
                    "".join(runs)
                    .replace(MARK_END + MARK_START, "")
                    .replace(" " + MARK_END, MARK_END + " ")
                    .strip()
                )
                break
        else:
            parts.append(line.text)
    return "\n".join(parts).replace(f"{MARK_END}\n{MARK_START}", "\n")


def remove_markers(text: str) -> str:
    return text.replace(MARK_START, "").replace(MARK_END, "")


def ends_sentence(text: str) -> bool:
    """Return whether `text` ends with sentence punctuation, optionally followed by a citation number."""
    return bool(_SENTENCE_END.search(text[-14:]))


def is_right_to_left(text: str) -> bool:
    """Return whether `text` starts in Hebrew or Arabic script, possibly after a label."""
    return not text.isascii() and bool(_RIGHT_TO_LEFT.search(text, 0, 9))


def is_ideograph(character: str) -> bool:
    """Return whether `character` is Chinese or Japanese. These scripts have no spaces and no case."""
    return "\u3041" <= character <= "\u9fff"


def compute_lowercase_ratio(text: str) -> float:
    """Return the fraction of lowercase words in the first 400 characters.

    It is high in sentences, and low in names and addresses.
    """
    words = text[:400].split()
    return sum(word.islower() and word.isalpha() for word in words) / max(len(words), 1)


def normalize_key(text: str) -> str:
    """Return the case-folded alphanumeric characters of `text`, as a comparison key."""
    if text.isascii():  # Several times faster than the pattern.
        return text.encode().translate(None, _NOT_ALPHANUMERIC_BYTES).lower().decode()
    return _NOT_ALPHANUMERIC.sub("", text).casefold()


def count_letters(text: str) -> int:
    if text.isascii():
        return len(text.encode().translate(None, _NOT_LETTER_BYTES))
    return sum(map(str.isalpha, text))
