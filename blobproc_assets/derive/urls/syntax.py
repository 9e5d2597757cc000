"""Determines where a URL starts and ends within one line of text."""

import re

MAX_URL_CHARS = 4096

# CJK text, typographic punctuation and superscripts follow a URL without a space.
_CHARACTER = r"[^\s<>\"{}|\\^`\u2014\u2018-\u2026\u2070-\u209f\u2190-\U0010ffff«»¹²³§¶©®]"
_SICI_BRACKET = r"<(?=\d[\w-]{0,9}:)|>(?=\d\.\d\.CO)"  # as in 10.1002/(SICI)1097-4571(199507)46:6<400::AID...
_NEXT_URL = r"[,;](?i:https?://|ftps?://|www\.)|(?<![=/?:_&#*])(?:https?|ftps?)://"
_INNER_SPACE = r"(?<=doi\.org/) (?=10\.\d)|(?<=://) (?=[a-z][\w-]*\.[a-z]{2})"
_MATH_SYMBOL = r"(?<=/)∼|(?<=\w)−(?=[a-z\d])"
_ASCII_BY_LOOKALIKE = str.maketrans("∼˜−‒", "~~--")  # Typesetters substitute these.
_FRAGMENT = re.compile(
    rf"(?:[a-egi-z0-9./]|(?!{_NEXT_URL})(?:{_CHARACTER}|{_SICI_BRACKET}|{_INNER_SPACE}|{_MATH_SYMBOL}))"
    rf"{{0,{MAX_URL_CHARS}}}"
)

FILE_EXTENSIONS = "pdf|html?|php|aspx?|jsp|xml|txt|zip|csv|json|xlsx?|docx?|git|gz"
ACCESS_NOTE = (
    r"(?i:(?:last )?accessed|retrieved|cited|viewed|visited|acesso|acessado|consult[aé]|abgerufen|zugriff)"
)
_SCHEME_AND_HOST = re.compile(r"(?i)(?:https?|ftps?)://(?:[^/@]*@)?(?:\[[\da-f:.]+\]|\w[\w.%-]*)(?::\d+)?")
_WORD_AFTER_HOST = re.compile(
    r"(?<=\.[a-z]{2})[a-z]?(\.(?!Com|Org|Net|Edu|Gov)[A-Z][a-z]*|\.?\d{1,3}|[\u0590-\u1dff]+)\.?\Z"
)
_ADJACENT_TEXT = re.compile(
    rf"\.(?=[A-Z]){ACCESS_NOTE}\w*\W*\Z"
    rf"|(?:\.(?:{FILE_EXTENSIONS}))(?P<next_sentence>[.,;][A-Z][a-z]*\W*)\Z"
    r"|\A[^?]*?(?P<citation>\[\d[\d,–-]*\]\W*)\Z"
)
_BRACKET = re.compile(r"[][()]")


def match_fragment(text: str, start: int) -> str:
    """Return the URL characters in `text` from `start` to the next space or adjacent URL."""
    match = _FRAGMENT.match(text, start)
    return match[0].translate(_ASCII_BY_LOOKALIKE) if match else ""


def is_url(text: str) -> bool:
    return len(text) <= MAX_URL_CHARS and bool(_SCHEME_AND_HOST.match(text)) and text.split() == [text]


def get_host(url: str) -> str:
    return url.partition("://")[2].partition("/")[0]


def strip_adjacent_text(url: str) -> str:
    """Return `url` without the punctuation, citation numbers and words that follow it without a space."""
    if host := _SCHEME_AND_HOST.match(url):
        if not url.startswith(("/", "?", "#"), host.end()):
            url = host[0].rstrip("-")
            if word := _WORD_AFTER_HOST.search(url):
                url = url[: word.start(1)]
        elif match := _ADJACENT_TEXT.search(url):
            url = url[: match.start(match.lastgroup or 0)]
    return strip_punctuation(url)


def strip_punctuation(text: str) -> str:
    """Truncate `text` at the first unbalanced bracket, and remove trailing sentence punctuation."""
    open_offsets: list[int] = []
    end = len(text)
    for bracket in _BRACKET.finditer(text):
        if bracket[0] in "([":
            open_offsets.append(bracket.start())
        elif open_offsets:
            open_offsets.pop()
        else:
            end = bracket.start()
            break
    return text[: open_offsets[0] if open_offsets else end].rstrip(".,;:!?'*")
