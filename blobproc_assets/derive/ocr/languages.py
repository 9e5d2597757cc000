"""Tesseract's language codes."""

LANGUAGE_BY_SCRIPT = {
    "Arabic": "ara", "Bengali": "ben", "Cyrillic": "rus", "Devanagari": "hin", "Greek": "ell",
    "Han": "chi_sim", "Hangul": "kor", "Hebrew": "heb", "Hiragana": "jpn", "Japanese": "jpn",
    "Katakana": "jpn", "Korean": "kor", "Tamil": "tam", "Thai": "tha",
}  # fmt: skip
"""The most common language of each script that Tesseract detects, other than Latin."""

LANGUAGE_BY_ISO_CODE = {
    "bg": "bul", "ca": "cat", "cs": "ces", "da": "dan", "de": "deu", "es": "spa", "et": "est",
    "fa": "fas", "fi": "fin", "fr": "fra", "hr": "hrv", "hu": "hun", "id": "ind", "is": "isl",
    "it": "ita", "la": "lat", "lt": "lit", "lv": "lav", "nl": "nld", "no": "nor", "pl": "pol",
    "pt": "por", "ro": "ron", "sk": "slk", "sl": "slv", "sv": "swe", "tr": "tur", "uk": "ukr",
    "vi": "vie",
}  # fmt: skip
"""By ISO 639-1 code: languages that can be detected in the output of another language's model."""
