"""Joins a drop cap to the first line of its paragraph."""

import re

from blobproc_assets.derive.pdf.editor import PageEditor
from blobproc_assets.derive.pdf.geometry import Box
from blobproc_assets.derive.pdf.structs import CharStruct

# A line of one letter, in the shape of the text. It may start with a quotation mark.
_INITIAL_SHAPE = re.compile(rb'\n(["\xc2\xe2]?a ?)(?=\n)')
_MIN_INITIAL_SIZE_PT = 18
_MIN_SIZE_RATIO = 1.8
_MIN_LINE_CHARS = 12
_MAX_PROBES = 12  # Formulas and figures have many one-letter lines.
_ONE_LETTER_WORDS = "AIOÀÉYEВИКСУЯОА"
# The English words that a capital I begins. Anything else follows the pronoun.
_REMAINDER_OF_I = re.compile(
    r"n(?!e[ve]|o[tw])|[tfs]\b|ts|m[ampi]|de|ll|[rs][raoel][ealn]|ce|s[sl]", re.IGNORECASE
)


def join_drop_caps(editor: PageEditor) -> None:
    spans = [
        (start, end)
        for match in _INITIAL_SHAPE.finditer(b"\n" + editor.shape)
        if editor.text[(start := match.start()) : (end := match.end() - 1)].isupper()
    ]
    if not spans:
        return
    # A drop cap is usually followed by its paragraph, so the initials before long lines are the likeliest.
    spans.sort(key=lambda span: editor.text.find("\n", span[1] + 2) - span[1] < _MIN_LINE_CHARS)
    joined = {}
    for start, end in spans[:_MAX_PROBES]:
        line = editor.get_line(start)
        initial = (
            max(line.iter_chars(), key=lambda char: (char.code_point != 32, char.x), default=None)
            if line
            else None
        )
        if not initial or initial.size < _MIN_INITIAL_SIZE_PT:
            continue
        if (target := _find_first_line(editor, initial)) and target[0] not in joined:
            joined[target[0]] = (start, end, target[1])
    for line_start, (start, end, is_indented) in joined.items():
        _prepend_initial(editor, editor.text[start:end], line_start, is_indented=is_indented)
    if joined:
        editor.remove_lines([start for start, _, _ in joined.values()])


def _find_first_line(editor: PageEditor, initial: CharStruct) -> tuple[int, bool] | None:
    """Return the offset of the top line beside `initial`, and whether it is indented from the second."""
    size = initial.size
    adjacent_lines = sorted(
        (
            (Box.from_rect(line), start)
            for start, end, line in editor.list_lines()
            if -0.25 * size < line.x0 - initial.right_x < 0.35 * size
            and initial.y - 0.85 * size < (line.y0 + line.y1) / 2 < initial.y
            and CharStruct.from_address(line.last_char).size * _MIN_SIZE_RATIO < size
            and end - start >= _MIN_LINE_CHARS
        ),
        key=lambda item: item[0].top,
    )
    if len(adjacent_lines) < 2:
        return None
    (first, start), (second, _) = adjacent_lines[:2]
    # A capitalized word follows a label, such as the Q of an interview or a letter of a glossary.
    first_word = re.match(r" ?[\w’']+", editor.text[start : start + 40])
    if not first_word or (first_word[0].istitle() and not first_word[0].isupper()):
        return None
    return start, first.left - second.left > 0.1 * second.height


def _prepend_initial(editor: PageEditor, initial: str, line_start: int, *, is_indented: bool) -> None:
    first = editor.read_glyphs(line_start, line_start + 1)
    if not first.glyphs:
        return
    letter = initial.strip()[-1]
    if letter not in _ONE_LETTER_WORDS:
        initial = initial.strip()
    elif editor.text[line_start] != " " and (
        is_indented or _is_followed_by_word(editor.text, letter, line_start)
    ):
        initial = f"{initial.strip()} "
    elif editor.text[line_start] == " ":
        initial = initial.strip()
    prefix = [editor.create_glyph(character, first.glyphs[0]) for character in initial]
    editor.replace_glyphs(first, prefix + first.glyphs)


def _is_followed_by_word(text: str, letter: str, line_start: int) -> bool:
    """Distinguish "A long" from "Along", using the other words of the page."""
    remainder = re.split(r"\W", text[line_start : line_start + 40])[0].lower()
    words = re.findall(r"\w+", text.lower())
    if letter.lower() + remainder in words:
        return False
    if letter == "I":
        return not _REMAINDER_OF_I.match(remainder)
    return len(remainder) > 2 and words.count(remainder) > 1
