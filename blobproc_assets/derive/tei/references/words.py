"""Predicates on the words of a citation, which distinguish a title, a venue and an imprint."""

import re
from functools import lru_cache

LOWERCASE_WORD = re.compile(r"(?<![\w'’-])(?!(?:with|from|sobre|dell[ae]|voor)\b)[a-zà-ÿа-я]{4,}")
PERIODICAL = re.compile(
    r"\b(?:J\b(?!\. ?[A-Z]\.)|(?i:journal|jurnal|revista|rivista|revue|zeitschrift"
    r"|zeitung|transactions|annals"
    r"|annales|bulletin|quarterly|magazine|newsletter|gazette|letters|acta|archives|cahiers|вестник|журнал"
    r"|известия)\b|(?:Review|Times|Weekly|News)s?\b(?! of [a-z])|(?:bio|med|Chem)Rxiv)"
)
CONFERENCE = re.compile(
    r"\b(?:Proc(?:\b|eedings)|Conf(?:\b|erence|érence)|Symp(?:\b|osium)|Workshop|Congr[eè]s|Meeting|Colloqu"
    r"|Anais|Act[ae]s d|(?:Paper|Poster)(?: session)? presented)"
)
PUBLISHER = re.compile(
    r"\b(?:Press(?:es)?\b|Publish|Publications?\b|Pub(?:l|s)?\.|\w*[Vv]erlag|Books\b"
    r"|[ÉE]ditions?\b(?= [a-zA-Z])"
    r"|Editor(?:a|ial|e)\b|Edi[cz]ion[ei]|Wydawn|Yayın|Изд|Sons\b|Inc\b|Ltd\b|Co\."
    r"|Company\b|Universi[td]|Univ\b)"
    r"|出版|書[店局房院館]|书[店局馆]|출판|学位论文|학위|[社館사]$"
)
_CONNECTORS = frozenset(
    "of and the on in for & de del della di do da des du der et e y la le für fur und zur -".split()  # noqa: SIM905
)
# ISO 4 truncates a word, usually before a vowel, so these endings are rare in complete English words.
_ABBREVIATION = re.compile(
    r"(?i)\w{1,3}|\w*(?:[^o]ol|[^aeiou]og|phys|chem|math|iatr|ogr|metr|[io]nom|ochim|ut|sc|str|ntr|ctr|chn|"
    r"[^aeiou][^aeiouyshkltdgnm]|[aeiou][bcfjqvz])|acad|adv|amer|anal|annu|appl|astron"
    r"|biom|biomed|bull|catal|clin"
    r"|comm|commun|condens|cryst|diff|dyn|ecol|econ|educ|electron|environ|exper"
    r"|gene?t|geom|hist|infect|inform"
    r"|inorg|inst|instrum|intell|internat|intern|lett|linguist|magn|manag|mater|mech"
    r"|meteor|meth|nucl|numer|oper"
    r"|pharm|philos|polym|prog|psych|quant|rept|semicond|stat|statist|struct|surg|symp"
    r"|syst|tech|theor|ther|trans"
    r"|trop|vasc|cardiovasc|intl|natl|part|control|nanotech|hydraul|combust"
)
_COMPLETE_WORD = re.compile(
    r"\w*(?:[aeiouyаеиоуыэюяйь]|[^y]s|ing|ion|ment|ism|ic|al|er|or|ity|ce|ght|ork|ory|ood|th|ed"
    r"|ld|nd|ack|ock|ain|ow|en)|\w{13,}"
)


def count_lowercase_words(text: str) -> int:
    return len(LOWERCASE_WORD.findall(text))


def has_venue_keyword(text: str) -> bool:
    return bool(PERIODICAL.search(text) or CONFERENCE.search(text))


def is_capitalized(text: str) -> bool:
    """Return whether every word of `text`, except articles and prepositions, starts with a capital."""
    words = text.split()
    return bool(words) and all(not word[0].islower() or word in _CONNECTORS for word in words)


@lru_cache(maxsize=4096)
def score_abbreviation(word: str) -> int:
    """Return 1 if `word` is probably an abbreviation in a journal name, -1 if it is not, and 0 if unknown."""
    word = word.rpartition("-")[2].rpartition(".")[2].lstrip("(")
    if not word.isalpha() or not (word[-1] < "\u0530") or (len(word) > 1 and word.isupper()):
        return -1
    if _ABBREVIATION.fullmatch(word):
        return 1
    return -1 if _COMPLETE_WORD.fullmatch(word) else 0
