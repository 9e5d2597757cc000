"""Detects the language of a text with Chromium's CLD2."""

import pycld2

_SAMPLES, _SAMPLE_CHARS = 40, 100
_CURRENT_CODES = {"iw": "he", "jw": "jv", "zh-Hant": "zh"}
CODES = frozenset(_CURRENT_CODES.get(code, code) for _, code in pycld2.LANGUAGES)


def detect_language(text: str) -> str:
    """Return the ISO 639 code of `text`, or "" if it is too short or in no known language."""
    # Sample the whole text, because a first page often has an abstract in another language.
    sample, step = text, len(text) // _SAMPLES
    if step > _SAMPLE_CHARS:
        sample = " ".join(text[start : start + _SAMPLE_CHARS] for start in range(0, len(text), step))
    try:
        _, _, candidates = pycld2.detect(sample, isPlainText=True)
    except pycld2.error:  # CLD2 rejects control characters and noncharacters.
        return ""
    code: str = candidates[0][1]
    return "" if code == "un" or code.startswith("xx") else _CURRENT_CODES.get(code, code)
