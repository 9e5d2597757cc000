"""Finds the journal, volume, issue and pages in the masthead, running heads and citation notice."""

import re
from collections.abc import Sequence
from itertools import chain, pairwise

from blobproc_assets.derive.layout import lexicon
from blobproc_assets.derive.layout.lines import StyledLine
from blobproc_assets.derive.layout.text_blocks import TextBlock
from blobproc_assets.derive.layout.text_flow import WordSet, compute_lowercase_ratio, unwrap_lines
from blobproc_assets.derive.tei.identifiers import FULL_WIDTH_TO_ASCII
from blobproc_assets.derive.tei.model import Publication

_MAX_LINE_CHARS = 300
_MAX_NOTICE_CHARS = 900
_MAX_LINES = 60
_NORMALIZATION = FULL_WIDTH_TO_ASCII | dict.fromkeys(map(ord, "–—−‒~～〜∼"), ord("-"))

_YEAR = r"(?:19|20)\d\d"
_VOLUME = rf"(?P<volume>\d{{1,4}})(?: ?\((?!{_YEAR})(?P<issue>\d[\w -]{{0,8}})\))?"
_PAGES = r"(?P<first>[A-Za-z]{0,2}\d+)(?: ?- ?(?P<last>[A-Z]?\d+))?(?![\d/:]|\.\d)"
# In order: "2010;86(2):272-8", "25 (2004) 142-154" and "9(12): e115884"
_CITATIONS = [
    re.compile(pattern)
    for pattern in (
        rf"\(?\b{_YEAR}(?:\) |(?: [A-Z][\w -]{{2,8}})?[;,] ?| ){_VOLUME} ?[:,] ?{_PAGES}",
        rf"(?<= )(?<!\d, ){_VOLUME},? ?\({_YEAR}\)[,:]? ?(?:{_PAGES})?",
        rf"(?<= ){_VOLUME}(?: ?[a-z](?=,))?"
        rf"(?: ?: ?|(?<=\)), (?:{_YEAR}, )?|, (?=\w+ ?-|\w+ \({_YEAR})){_PAGES}",
    )
]
_LABELLED_VOLUME = re.compile(
    r"(?:\b(?i:vol(?:ume|umen)?|jahrgang|cilt|том)\b[.: ]*|\b(?:Vol|VOL)|(?<!\w )\b[vТ]\. ?)"
    r"(\d{1,4})\b(?!\.\d)(?: ?\((\d{1,2})\))?|[第제]? ?(\d+) ?[卷巻권]"
)
_LABELLED_ISSUE = re.compile(
    r"(?:\b(?i:issue|iss|no|nr|n|number|núm(?:ero)?|nomor|heft|sayı|вып)(?:\b|(?=\d))|№|\b[Nn][º°])[.: ]*"
    r"(\d{1,4}(?:[-/]\d{1,2}\b)?)\b|(\d+) ?[期号호]"
)
_LABELLED_PAGES = re.compile(
    r"(?:\b(?i:pp?|pages?|с|hal)\b[.: ]*|(?<=[\d)])[,:] ?|(?<=[\d)]) )(?!(?:19|20)\d\d ?- ?(?:19|20))"
    r"(\d{1,5}) ?- ?(\d{1,5})(?![\w/-])"
)
_CLAUSE_END = re.compile(r"[)”\"’]*[.?,][.”\"’]* ")
_WIDE_SPACE = re.compile(r"\t|\s{3,}")
_CJK_SPACE = re.compile(r"(?<=[\u4e00-\u9fff])\s+(?=[\u4e00-\u9fff])")
_CITATION_CUE = re.compile(r"\d(?:\d{3}|[:(卷巻권]| [(卷巻권])|[VvТт][Ooо.]|Jahrgang|Cilt")
_ANY_YEAR = re.compile(rf"(?<![\d/-]){_YEAR}(?![\d/-])")

_MONTH = (
    r"(?i:(?:jan|feb|mar|apr|may|june?|july?|aug|sep|oct|nov|dec)(?:[ru]{0,2}ary|ch|il|ust|\w{0,3}ber|t)?)"
)
_TRAILING_DATE = re.compile(rf"(?:[\s,;:|(\[/·•-]|\b{_MONTH}\b\.?|(?<![A-Za-z\d])\d++\.?|\bpp?\.|年)+$")
_VENUE_START = re.compile(
    rf"[|/\t·•]| {{3,}}|et al\b\.?,?|©.*?{_YEAR}|^\d+ |\. (?=[a-z][A-Z])"
    r"|(?i:(?:cite \w+|citation|published in|source) ?:)"
)
_JOURNAL_WORD = re.compile(
    r"(?i)\b(?:journal|revista|revue|rivista|zeitschrift|jurnal|dergisi|transactions on|annals of|law review"
    r"|журнал|вестник)\b|学报|學報|学会誌|論文誌|紀要|학회지|논문집"
)
_FOOTNOTE = re.compile(r"\[?\d{1,3}(?!\d)|[*†‡]")
_PUBLISHER = re.compile(r"(?i)©|\b(?:association|society|press|publish\w+|universit\w+|ltd|inc)\b")
_NOT_A_VENUE = re.compile(
    r"(?i)(?a:\b\d+\b)|[@=\[\]]|: |www\.|\b(?:latex|journal name|submitted|manuscript|preprint"
    r"|homepage|this|see"
    r"|issn|doi|page|table|figure|xx+|(?:of|and|the|in|on|a)$)\b|^an? "
)


def find_self_citations(title: str, blocks: Sequence[TextBlock], vocabulary: WordSet) -> list[str]:
    """Return the text after `title` in each of `blocks` that cites the article itself."""
    words = re.findall(r"\w+", title.lower())[-3:]
    if len(words) < 3:
        return []
    citations = []
    for index, block in enumerate(blocks):
        if len(title) + 5 < len(block.text) < _MAX_NOTICE_CHARS and words[-1] in block.text.lower():
            next_texts = [
                other.text
                for other in blocks[index + 1 : index + 2]
                if 0 < other.top - block.bottom < 1.6 * block.style.size
            ]
            citations.append(
                _get_text_after(unwrap_lines("\n".join([block.text, *next_texts]), vocabulary), words)
            )
    return list(filter(None, citations))


def find_publication(
    title: TextBlock,
    page_blocks: Sequence[TextBlock],
    running_heads: Sequence[StyledLine],
    self_citations: Sequence[str],
    surnames: Sequence[str],
) -> tuple[Publication, str]:
    """Return where the article was published, and the year of that volume.

    Below `title` only short blocks are read, because running text and footnotes cite other works.
    """
    heads = _join_by_baseline([row for row in running_heads if row.page == title.page])
    other_heads = _join_by_baseline([row for row in running_heads if row.page != title.page])
    masthead_rows = [row for block in page_blocks for row in block.lines if row.y < title.top - 2]
    masthead = _join_by_baseline(masthead_rows)
    notes = [
        row.text
        for block in page_blocks
        if block.top > title.bottom
        and len(block.lines) < (3 if block.is_prose else 5)
        and not _FOOTNOTE.match(block.text)
        for row in block.lines
    ][-_MAX_LINES:]
    cuts = [*surnames, *re.findall(r"\w+", title.text)[-1:]]
    citations = [
        citation
        for line in dict.fromkeys([*heads, *self_citations, *masthead, *other_heads, *notes])
        if (citation := _parse_citation(line[:_MAX_LINE_CHARS], cuts))
        and (line not in notes or line in masthead or _starts_with_citation(line, citation[0]))
    ]
    citations = [citation for citation in citations if citation[0].volume == citations[0][0].volume]
    publications = [publication for publication, _ in citations] or [Publication()]
    standalone_lines = [row.text for row in (*masthead_rows[:_MAX_LINES], *running_heads[:_MAX_LINES])]
    cited_names = [publication.venue for publication in publications if publication.venue]
    fullest = max(publications, key=lambda other: (bool(other.last_page), bool(other.first_page)))
    publication = fullest._replace(
        venue=_expand_venue(cited_names, standalone_lines)
        if cited_names
        else _find_standalone_venue(standalone_lines, masthead_rows),
        issue=next((other.issue for other in publications if other.issue), ""),
    )
    return publication, next((year for _, year in citations if year), "")


def _starts_with_citation(line: str, publication: Publication) -> bool:
    if publication.venue:
        return line.startswith((publication.venue, "©"))
    return bool(_LABELLED_VOLUME.search(line[:16]))


def _join_by_baseline(rows: Sequence[StyledLine]) -> list[str]:
    """Return the text of `rows`, with those on one baseline joined, by a tab if they are apart."""
    texts: list[str] = []
    previous: StyledLine | None = None
    for row in sorted(rows[:_MAX_LINES], key=lambda row: (row.page, round(row.y / 3), row.left)):
        if previous and previous.page == row.page and abs(previous.y - row.y) < 2:
            texts[-1] += (" " if row.left - previous.right < row.style.size else "\t") + row.text
        else:
            texts.append(row.text)
        previous = row
    return texts


def _get_text_after(text: str, words: list[str]) -> str:
    """Return the part of `text` after the first sentence or clause that ends with `words`, or ""."""
    for end in _CLAUSE_END.finditer(text):
        clause = text[max(0, end.start() - 80) : end.start()].lower()
        if clause.endswith(words[-1]) and re.findall(r"\w+", clause)[-len(words) :] == words:
            return text[end.end() :]
    return ""


def _parse_citation(text: str, cuts: Sequence[str]) -> tuple[Publication, str] | None:
    """Parse the journal citation in `text`. The journal's name starts after any of the words in `cuts`."""
    if not _CITATION_CUE.search(text):
        return None
    text = text if text.isascii() else text.translate(_NORMALIZATION)
    year = _ANY_YEAR.search(text)
    if volume := _LABELLED_VOLUME.search(text):
        issue, pages = _LABELLED_ISSUE.search(text), _LABELLED_PAGES.search(text)
        venue = _parse_venue(text[: min(volume.start(), issue.start() if issue else len(text))], cuts)
        publication = Publication(
            "" if lexicon.GENRE.match(venue) else venue,
            volume=volume[1] or volume[3],
            issue=volume[2] or ((issue[1] or issue[2]) if issue else ""),
            first_page=pages[1] if pages else "",
            last_page=pages[2] if pages else "",
        )
        return None if "LATEX" in text.upper() else (publication, year[0] if year else "")
    for match in filter(None, (pattern.search(text) for pattern in _CITATIONS)):
        is_ambiguous = not (year or match["issue"] or ":" in match[0])  # "Main Road 25, 10-100 Town"
        if not is_ambiguous and (venue := _parse_venue(text[: match.start()], cuts)):
            volume_number, issue_number, first_page, last_page = match.groupdict("").values()
            publication = Publication(venue, False, volume_number, issue_number, first_page, last_page)
            return publication, year[0] if year and year[0] not in (first_page, last_page) else ""
    return None


def _parse_venue(text: str, cuts: Sequence[str] = ()) -> str:
    """Return the journal name at the end of `text`, or ""."""
    text = text.replace(" I ", ", ")  # a rule between the journal, its city and its volume
    is_copyright = "©" in text and not _JOURNAL_WORD.search(text)
    text = _VENUE_START.split(_TRAILING_DATE.sub("", text[-150:]))[-1]
    for word in cuts:
        text = text.rpartition(f"{word}. ")[2]
    name, _, city = text.strip(" .,").partition(", ")
    venue = text.strip(" .,") if re.search(r" and |&", city) else name
    if venue == name and re.search("[.,]", city):
        return ""  # an address, or a list of authors
    if not (2 < len(venue) < 100) or venue[:3].islower() or not any(map(str.isalpha, venue)):
        return ""
    is_other = _NOT_A_VENUE.search(venue) or lexicon.IMPRINT.match(venue)
    if is_other or (is_copyright and _PUBLISHER.search(venue)) or compute_lowercase_ratio(venue) > 0.7:
        return ""
    return venue + "." * (". " in venue and f"{venue}." in text)  # The last word may be abbreviated too.


def _expand_venue(cited_names: Sequence[str], lines: Sequence[str]) -> str:
    """Return the fullest form of the first of `cited_names`, among them and `lines`."""
    name = cited_names[0]
    expansions = (_parse_venue(line) for line in (*cited_names, *lines) if _is_abbreviation(name, line))
    return max([name, *expansions], key=len)


def _find_standalone_venue(lines: Sequence[str], masthead_rows: Sequence[StyledLine]) -> str:
    """Return a journal name among `lines`, else the masthead row directly above the volume."""
    parts = (_CJK_SPACE.sub("", part) for line in lines for part in _WIDE_SPACE.split(line))
    names = (_parse_venue(part) for part in parts if _JOURNAL_WORD.search(part))
    above_volume = (
        _parse_venue(row.text)
        for row, next_row in pairwise(masthead_rows)
        if 0 < next_row.y - row.y < 2 * row.style.size
        and _LABELLED_VOLUME.search(next_row.text[:16])
        and not _PUBLISHER.search(row.text)
    )
    candidates = chain(filter(_JOURNAL_WORD.search, names), above_volume)
    return next((name for name in candidates if name and not lexicon.GENRE.match(name)), "")


def _is_abbreviation(abbreviation: str, text: str) -> bool:
    """Return whether the words of `abbreviation` are prefixes of the capitalized words of `text`."""
    if abbreviation[0] != text[:1]:
        return False
    prefixes, words = (re.findall(r"\b[A-Z]\w*", phrase) for phrase in (abbreviation, text))
    return 0 < len(prefixes) == len(words) and all(map(str.startswith, words, prefixes))
