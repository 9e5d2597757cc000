"""Replaces the glyphs that typesetters use in place of a character that looks the same."""

import re
import unicodedata

from blobproc_assets.derive.pdf.editor import PageEditor

_UNIT = r"[CFKNSEW](?![a-z])"  # a temperature scale or a point of the compass
_LOOKALIKE = re.compile(
    rf"[˚◦∘](?:(?<=\d.)(?:(?![^\s.,;)])|(?={_UNIT}|\d+′))|(?<=[ (].)(?=[CF]\b))"
    r"|ı[\u0300-\u0304\u0306\u0308\u030c]|‘‘|’’"
)
_RARE_PART = re.compile("[˚◦∘ı]")
_CHARACTER_BY_LOOKALIKE = dict.fromkeys("˚◦∘", "°") | {"‘‘": "“", "’’": "”"}


def replace_lookalikes(editor: PageEditor) -> None:
    """Write `°` for a ring after a number, `“` for two single quotes, and `í` for an accented dotless i."""
    if not (_RARE_PART.search(editor.non_ascii) or "‘‘" in editor.text or "’’" in editor.text):
        return
    for match in editor.find_matches(_LOOKALIKE):
        if (run := editor.read_glyphs(*match.span())).glyphs:
            accented_i = unicodedata.normalize("NFC", match[0].replace("ı", "i"))
            run.glyphs[0].set_character(_CHARACTER_BY_LOOKALIKE.get(match[0], accented_i))
            editor.replace_glyphs(run, run.glyphs[:1])
    editor.refresh()
