"""Separates the identifiers, links and access notes of a citation from its bibliographic description."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from blobproc_assets.derive.tei.identifiers import ARXIV
from blobproc_assets.derive.tei.references.normalization import CJK
from blobproc_assets.derive.text_normalization import normalize_line

_ACCESS = (
    r"(?:Last a|last a|A|a)ccess(?:ed|ibility)|Retrieved|retrieved|Viewed|viewed"
    r"|Acess(?:o|ado) em|Consult[ée]"
    r"|consulté|Consultado|Abgerufen|abgerufen|Дата обращения|дата обращения"
)
# The description ends at an identifier, or at a phrase that introduces a link or another edition.
_IDENTIFIER = re.compile(
    r"https? ?:|www\.|doi(?<![a-z]doi)\b|DOI\b|Doi ?:|10\.\d{4,5}/|PMC?ID|ISBN|ISSN|is[bs]n ?:|MR\d{6}"
    r"|ar[Xx]iv\b|ArXiv\b|CoRR\b|CrossRef|PubMed\]|PubMed [\[P]|Google Scholar|©"
    r"|-(?:ph|th|ex|lat|qc|mat)/\d{7}|20\d\d\.\d\d\.\d\d\.\d"
)
_TRAILING_PHRASE = re.compile(
    r"[.,;(\[”] ?+(?:[Aa]vailable(?::| [Aa]t| [Ff]rom| on| in:| via)|URL\b|Epub\b|\d{4}\.\d{4,5}(?:v\d)?\.?$"
    r"|Dispon[ií][bv]\w+ (?:e[mn]|sur)|Re(?:cuper|tir)ado|[Ee]n ligne|Режим доступа|Web\.|Print\.?$"
    rf"|(?:as r|R|r)eprinted |Quoted in|supra note|op\. cit|See also|Original work|Erratum|{_ACCESS})"
)
_LINK_INTRODUCTION = re.compile(r"(?:URL|url|\bSee|\bPreprint)?[\s:(<\[]*$")
_NOTE = re.compile(
    r" [(\[](?:Internet|[Oo]nline|[Ee]lectronic resource|Электронный ресурс|Текст|"
    r"(?:cited|citado) [^\]]{4,30}"
    r"|[Ii]n [A-Z][a-z]+(?:ese|an|ish|ch|ew|ic)\b[^()\[\]]{0,30})[)\]]"
)
_ACCESS_NOTE = re.compile(rf"(?:{_ACCESS}).*")
_LINK_WORD = re.compile(r"(?<![^\s(])[^\s(/]*+/[^\s,]*+|\d{4}\.\d{4,5}|\d+-[\dX-]+")
# A line break leaves a space after the scheme, or after a period that the rest of the URL follows.
_URL = re.compile(
    r"https?: ?//[^\s<>]+(?:(?<=[.=_~]) (?!https?:|doi\b|www\.)"
    r"(?:[a-z\d][\w.-]*+/(?!\d\d?/\d)[^\s<>]*|(?:html?|pdf|php|org|com|edu|gov|net)\b))*(?<![.,;)\]])"
)

_DOI_PREFIX = re.compile(r"(?<!\d)10 ?\. ?\d{4,9} ?/ ?(?=\S)")
_DOI_END = re.compile(
    r"URL|https?\b|www\.|Acesso|Accessed|(?i:url ?:|pii ?:|pmc?id|pmc ?\d|pubmed)|\["
    r"(?!\d)|\((?=[a-z]+ )|,(?!\d)"
    rf"|[\"”“?{CJK}]|/(?:full|abstract|pdf|epdf|html)\b"
)
# A line break leaves a space, which is inside the DOI if the next word continues it.
_DOI_CONTINUATION = re.compile(
    r"(?<=[/_(-]) (?![A-Z][a-z])(?=[\w(])"
    r"|(?<=\.) (?![A-Z][a-z]|[A-Z]{3,5}\b[: ]|(?:19|20)\d\d\.?(?: \D|$))(?=\w)"
    r"|(?<=[- ]\d\d\.) (?=\d{4})"
    r"| (?=[./_-]\w|\(\d+\)[\w-]|(?!pp?\.|vol\.|no\.)[a-z]++\. ?\d)"
    r"|(?<!;) (?=[a-z]?\d[\w./()-]*+(?: [\d(][\w./()-]*+){0,6}(?: [a-zX]\.?)?$)(?!(?:19|20)\d\d\.?$)"
)


class Links(NamedTuple):
    doi: str
    arxiv: str
    url: str


NO_LINKS = Links("", "", "")


def split_description(text: str) -> tuple[str, str]:
    """Return the bibliographic description in `text`, and the links and notes that follow it."""
    identifier = _IDENTIFIER.search(text)
    end = identifier.start() if identifier else len(text)
    if phrase := _TRAILING_PHRASE.search(text, 0, end + 1):
        end = phrase.start() + 1
    elif identifier:
        end = _find_introduction_start(text, end)
    description = text[:end].rstrip(" (<[")
    return _NOTE.sub("", description), text[end:]


def _find_introduction_start(text: str, link_start: int) -> int:
    if text.startswith("-", link_start):  # the archive of an old arXiv identifier: hep-th/9901001
        return len(text[:link_start].rstrip("abcdefghijklmnopqrstuvwxyz"))
    introduction = _LINK_INTRODUCTION.search(text, max(link_start - 12, 0), link_start)
    return introduction.start() if introduction else link_start


def remove_links(text: str) -> str:
    """Remove the identifiers and access dates from `text`, as their digits resemble a publication year."""
    return _LINK_WORD.sub("", _ACCESS_NOTE.sub("", text))


def find_links(text: str) -> Links:
    arxiv = ARXIV.search(text) if "Xiv" in text or "xiv" in text else None
    wrapped_url = _URL.search(text) if "//" in text else None
    url = wrapped_url[0].replace(" ", "") if wrapped_url else ""
    return Links(
        doi=_find_doi(normalize_line(unquote(text)) if "%2" in text else text),
        arxiv=arxiv[1] if arxiv else "",
        url="" if "doi.org" in url else url,
    )


def _find_doi(text: str) -> str:
    if "/" not in text or not (prefix := _DOI_PREFIX.search(text)):
        return ""
    terminator = _DOI_END.search(text, prefix.end())
    text = text[: terminator.start()] if terminator else text
    end = text.find(" ", prefix.end())
    while end >= 0 and _DOI_CONTINUATION.match(text, end):
        end = text.find(" ", end + 1)
    doi = text[prefix.start() : end if end >= 0 else None].replace(" ", "").rstrip(".,;:]>/(")
    return doi[:-1].rstrip(".") if doi.endswith(")") and doi.count(")") > doi.count("(") else doi
