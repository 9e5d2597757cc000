"""Normalizes the punctuation of a citation, and removes the text that precedes its first field."""

import re

CJK = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
CJK_CHARACTER = re.compile(f"[{CJK}]")

_REPLACEMENTS = {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)} | {
    "。": ". ",
    "．": ". ",
    "‐": "-",
    "‑": "-",
    "−": "–",
    "\xad": "",
}
_REPLACED_CHARACTER = re.compile("[\uff01-\uff5e。‐‑−\xad]")
_REDUNDANT_SPACE = re.compile(
    r" (?:(?<=[(\[] )|(?=[,;)\]]|\.(?!\w))"
    r"|(?<=\d\d )(?:(?=\d{3}–\d\d \d{3})|(?<=\d{3}–\d\d )(?=\d{3}\b)))"  # thousands: 17 714–17 719
)
_UNSPACED_COMMA = re.compile(rf",(?:(?<=[^\s,(-][^ ],)(?=[^\W\d_]{{2}}|[A-Z]\.|[(“«])|(?<=[{CJK}],)(?=\w))")
_MARKUP = re.compile(r"</?(?:i|em|italic|b|bold|sub|sup)>")
_PREFIX = re.compile(
    r"(?:\[[^\[\]]{1,12}\],? ?|\((?:\d{1,3}|[a-h])\) |\d{1,3}[.)] (?=\D)|[•▪●·*/]+ ?|[-–] (?=[A-Z]\.))?"
    r"(?:(?:(?:But s|S)ee(?: also| generally)?(?:,? e\.g\.)?|[Cc]f\.|E\.g\.|Vgl\.(?: auch| dazu)?|Siehe|Voir"
    r"|Véase|См\.|(?:Recommended |Suggested )?Citation:|(?:Recommended"
    r"|Suggested) Citation)[,:]? (?![a-z]{4}))?"
)


def normalize_citation(text: str) -> str:
    """Return `text` on one line with ASCII punctuation, without a list label or a signal such as "See"."""
    if not text.isascii():
        text = _REPLACED_CHARACTER.sub(lambda match: _REPLACEMENTS[match[0]], text)
    if "<" in text or "  " in text or not text.isprintable():
        text = " ".join(_MARKUP.sub("", text).split())
    text = _UNSPACED_COMMA.sub(", ", _REDUNDANT_SPACE.sub("", text)).strip()
    return _PREFIX.sub("", text, 1)
