"""Joins the symbols that TeX builds from two glyphs, such as ≠ from a slash and an equals sign.

MuPDF attaches a combining mark to the previous character, but TeX paints it before its base.
"""

import re
import unicodedata

from blobproc_assets.derive.pdf.editor import PageEditor

_SYMBOL_BY_PARTS = {"↦→": "↦", "↪→": "↪", "←↩": "↩", "c\u20dd": "©", "R\u20dd": "®", "r\u20dd": "®"}
_RELATION = r"[=<>|\u2190-\u22ff\u2a00-\u2aff]"
_MATH_LETTER = r"[\U0001d400-\U0001d7cb]"
_PART = re.compile(r"[\u0300-\u030c\u0338\u20dd↦↪↩]")
_PARTS = re.compile(
    rf"\u0338(?<!{_RELATION}.)\s{{0,2}}{_RELATION}"
    rf"|[\u0300-\u030c](?<!{_MATH_LETTER}.)\s{{0,2}}{_MATH_LETTER}"
    r"|[↦↪]→|←↩|[cRr](?<!\w.)\s{0,2}\u20dd"
)


def join_composite_symbols(editor: PageEditor) -> None:
    if not _PART.search(editor.non_ascii):
        return
    emptied_lines = []
    for match in editor.find_matches(_PARTS):
        start, end = match.span()
        first, second = editor.read_glyphs(start, start + 1), editor.read_glyphs(end - 1, end)
        if not (first.glyphs and second.glyphs):
            continue
        parts = match[0][0] + match[0][-1]
        symbol = _SYMBOL_BY_PARTS.get(parts) or unicodedata.normalize("NFC", parts[::-1])
        base = second.glyphs[0]
        base.set_character(symbol[0])
        editor.replace_glyphs(second, [base, *(editor.create_glyph(mark, base) for mark in symbol[1:])])
        if first.line.first_char == first.line.last_char:
            emptied_lines.append(start)
        else:
            editor.replace_glyphs(first, [])
    if emptied_lines:
        editor.remove_lines(emptied_lines)
    editor.refresh()
