"""Patterns for section headings and labels, in the languages most common in web crawls."""

import re


def _join_alternatives(*alternatives: str) -> str:
    return "(?:" + "|".join(alternatives) + ")"


def _compile_label(*alternatives: str) -> re.Pattern[str]:
    """Compile a pattern that matches one of `alternatives` before punctuation, a tab or a line end."""
    return re.compile(
        rf"(?i)\W{{0,2}}{_join_alternatives(*alternatives)}(?:[^\S\n]*(?:[:：.—–\-\]】]+|\n|$)|\t)\s*"
    )


_ABSTRACT = (
    r"a ?b ?s ?t ?r ?a ?c ?t|s ?u ?m ?m ?a ?r ?y|executive summary|structured abstract|synopsis|resumo"
    r"|resumen|r[ée]sum[ée]|zusammenfassung|kurzfassung|riassunto|sommario|samenvatting|streszczenie"
    r"|abstra[kc]t?|özet|öz|sažetak|povzetek|sammanfattning|sammendrag|tiivistelmä|rezumat|аннотация|резюме"
    r"|анотація|реферат|περίληψη|摘 ?要|要 ?旨|概 ?要|抄 ?録|あらまし|内容[提摘]要|초 ?록|요 ?약"
)
ABSTRACT = _compile_label(_ABSTRACT)
ABSTRACT_WORD = re.compile(rf"(?i:{_ABSTRACT})\s+(?=[A-ZÀ-Þ])")
KEYWORDS = re.compile(
    r"(?i)\W{0,2}(?:(?:additional |author )?k ?e ?y[ -]?w ?o ?r ?d ?s?(?: and phrases)?|index(?:ing)? terms"
    r"|key terms|palavras?[- –]+chaves?|palabras[- ]claves?|descri[pt]+ores|descriptors|mots[- ]cl[ée]f?s"
    r"|schlüsselwörter|schlagw[oö]rter?|parole chiave|trefwoorden|słowa kluczowe|klíčová slova|kata kunci"
    r"|anahtar (?:kelimeler|sözcükler)|ključne \w+|ключевые слова|ключові слова"
    r"|schlüsselbegriffe|nyckelord|nøkkelord|avainsanat|cuvinte cheie|kulcsszavak|λέξεις[- ]κλειδιά"
    r"|关 ?键 ?[词字]|關 ?鍵 ?[詞字]|キーワード|주 ?제 ?어|핵심어|키워드)"
    r"(?![a-z])[\s:：.—–\-\]】]*"
)
ABSTRACT_PART = re.compile(
    r"(?i:background|introduction|context|importance|rationale|purposes?|aims?|objectives?|methods?"
    r"|methodology|materials?|patients|subjects|participants|study|design|settings?|interventions?|main"
    r"|measurements|results?|findings|principal|key (?:results|findings)|discussion|conclusions?"
    r"|interpretation|significance|implications?|limitations|originality|case"
    r"|(?:clinical )?trial registration|clinical|level of evidence|funding|objetivos?|m[ée]todos?"
    r"|resultados?|conclus\w+|introdu\w+)\b"
)
_INTRODUCTION = (
    r"introduction|background|introdu[cç][aã]o|introducci[oó]n|introduzione|einleitung|einführung|inleiding"
    r"|wstęp|wprowadzenie|úvod|uvod|giriş|pendahuluan|введение|вступ|引 ?言|前 ?言|はじめに|서 ?론"
)
_NUMBER_PREFIX = r"(?i)(?:(?:\d{1,2}|[IVX]{1,4})[.)]?\s*\|?\s*|\W{1,2}\s*)?"
INTRODUCTION = re.compile(rf"{_NUMBER_PREFIX}(?:{_INTRODUCTION})[\s.:]*$")
SECTION = re.compile(
    _NUMBER_PREFIX
    + _join_alternatives(
        _INTRODUCTION,
        r"(?:(?:materials?|patients|subjects) (?:and|&) )?methods?|methodology"
        r"|experiment(?:s|al(?: section)?)",
        r"results?(?: (?:and|&) discussions?)?|(?:general )?discussion|conclusions?|concluding remarks",
        r"related works?|literature review|case (?:report|presentation)|limitations|statistical analys[ie]s",
        r"(?:materia\w+ [ey] )?m[ée]todos?|metodolog[ií]a|resultados(?: [ey] discus\w+)?|discuss[aã]o",
        r"discusi[oó]n|conclus(?:ão|ões|i[oó]n|iones|ioni)|considerações finais|méthodes?|résultats"
        r"|methoden?",
        r"ergebnisse|diskussion|fazit|kesimpulan|sonuç|заключение|выводы",
    )
    + r"[\s.:]*$"
)
REFERENCES = re.compile(
    _NUMBER_PREFIX
    + _join_alternatives(
        r"(?:list of |selected |cited |\w+ and )?r ?e ?f ?e ?r ?e ?n ?c ?e ?s?"
        r"(?: (?:cited|list|(?:and|&) \w+))?",
        r"(?:select(?:ed)? )?bibliograph(?:y|ie|ical references)|(?:literature|works|sources) cited",
        r"(?:cited )?literature?|refer[eê]ncias?(?: bibliogr[aá]ficas?)?|bibliograf[ií]\w*"
        r"|literatura(?: citada)?",
        r"r[ée]f[ée]rences(?: bibliographiques)?|literaturverzeichnis|quellen(?:verzeichnis)?|literatuur",
        r"riferimenti(?: bibliografici)?|referenties|referenser|piśmiennictwo|kaynak(?:ça|lar)|irodalom",
        r"daftar (?:pustaka|rujukan)|referensi|(?:список )?(?:использованной )?л[иі]тератур[аыи]"
        r"|библиография",
        r"βιβλιογραφία|参 ?考 ?文 ?献|參考文獻|引用文献|文 ?献|참 ?고 ?문 ?헌",
    )
    + r"(?:\s*/\s*\w+)?[\s.:：]*$"
)
ACKNOWLEDGEMENT = re.compile(
    _NUMBER_PREFIX + r"(?:acknowledge?ments?|agradec\w+|remerciements|danksagung|ringraziamenti|致 ?谢|謝辞)"
)
FUNDING = re.compile(
    _NUMBER_PREFIX
    + r"(?:funding|financial (?:support|disclosure)|sources? of (?:funding|support)|financia\w+o)\b"
)
AVAILABILITY = re.compile(
    _NUMBER_PREFIX
    + r"(?:(?:data|code)(?: and \w+)? (?:availability|accessibility|sharing)|availability of data)"
)
SUPPLEMENT = re.compile(
    _NUMBER_PREFIX
    + r"(?:electronic )?(?:supplement(?:ary|al)|supporting|additional) (?:material|information|data|file)"
)
APPENDIX = re.compile(_NUMBER_PREFIX + r"(?:appendi(?:x|ces)|annexe?|anexos?|ap[êé]ndices?|anhang)\b")
DECLARATION = re.compile(
    _NUMBER_PREFIX
    + _join_alternatives(
        r"(?:credit )?author(?:s|[’']s|s[’']|ship)? (?:contribution|information|details|disclosure|note"
        r"|statement)",
        r"(?:declarations? of |potential )?(?:conflicts? of |competing |conflicting )(?:financial )?interest",
        r"declarations?$|declaration of|disclosures?(?: statement)?$|contributors|contributions$|orcid",
        r"ethic(?:s|al) (?:approval|declarations?)|consent (?:for|to)|publisher[’']?s note|open access",
        r"(?:informed consent|institutional review board|generative ai) statement|(?:list of )?abbreviations",
        r"about the authors?|(?:authors?\W* )?biograph|how to cite"
        r"|copyright|footnotes",
        r"(?:end)?notes$|compliance with|disclaimer|conflito|conflicto|contribui[cç]|colaboradores",
    )
)
CAPTION = re.compile(
    r"(?=[^\W\d])(?![A-Za-z]{1,7}+,? [a-z]++,? [a-z])"  # Rejects most lines at once.
    r"(?i:(?:supplement(?:ary|al) |extended data |appendix )?(?:(?P<table>t ?a ?b ?l ?e|tab\.|tabela|tabla"
    r"|tabelle|tableau|tabell?a?|tabulka|taulukko|tablo|quadro|cuadro|таблиц[ая]|πίνακας|bảng"
    r"|جدول|[续續]?表|표)"
    r"|f ?i ?g ?u ?r ?e|figura|fig\.?|abbildung|abb\.|scheme|chart|diagram|gr[aá]fico|gambar|şekil"
    r"|рис(?:унок|\.)|图|図|그림))\s*"
    r"(?P<label>(?:[A-Z]{1,3}[.\-–]?)?\d+(?:[.\-–]\d+){0,2}(?:[a-e](?=[.:]))?|[IVX]+\b|(?<=\s)[A-H](?=[.:]\s)"
    r"|(?:(?<=Table|TABLE)|(?<=Figure|FIGURE))(?=[.:] [A-Z]))"
    r"(?=\s*(?:[.:|—–\-\n\t]|$|cont(?:inu|['’]?d|\.)|[^\sa-z\d,;)]))[\s.:|—–-]*"
)
# Symbol fonts map bullets to the private use area.
BULLET = re.compile(r"[•◦‣⁃∙·●○◯■□▪▫◆◇♦❖►▶▸➢➣➤➔✓✔❑❒\uf020-\uf0ff\ufffd*o–—−-]")
ITEM_LABEL = re.compile(
    r"(?![a-zA-Z][a-hj-uwyzA-Z ])"  # Rejects most words at once.
    rf"(?:(?P<number>\(?(?:\d{{1,3}}|[a-zA-Z]|[ivx]{{2,4}})\)|(?:\d{{1,3}}|[a-z]|[ivx]{{2,4}})\."
    rf"|[A-Z]\.(?=\t)"
    rf"|\[\d{{1,4}}\])(?:\s+|(?=[\u0590-\u08ff]))|(?P<dash>[*·∙–—−\ufffd-])\s+|o\t|(?![*·∙o–—−\ufffd-]){BULLET.pattern}\s*)(?=\S)"
    r"(?![^\n]*[□☐☑☒√])"  # In a row of check boxes, the first is not a bullet.
)
CHAPTER_WORD = re.compile(
    r"(?i:chapter|part(?:e|ie)?|section|unit|lesson|appendi(?:x|ce)|annexe?|chapitre|kapitel|teil|anhang"
    r"|cap[ií]tulo|ap[eéê]ndice|anexo|capitolo|hoofdstuk|rozdział|kapitola|глава|часть|приложение)"
)
_NUMBER_WORD = r"(?i:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]{3,5}teen|twenty)"
CHAPTER_NUMBER = re.compile(
    rf"(?:{CHAPTER_WORD.pattern}\s+(?:\d{{1,2}}(?:\.\d{{1,2}})*|[IVX]{{1,4}}\b|{_NUMBER_WORD}\b|[A-Z]\b)"
    r"|\d{1,2}(?:\.\d{1,2})*|[IVX]{1,4}\b|第 ?[\d一二三四五六七八九十]{1,3} ?[章部]|제 ?\d{1,2} ?장)[.:]?"
)
ADMONITION = re.compile(r"(?i:note|tip|hint|warning|caution|important|attention|danger)[:!]?")
SUPERSCRIPT_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
NOTE_LABEL = re.compile(
    rf"(?:\d{{1,3}}|[*∗†‡§¶{SUPERSCRIPT_DIGITS}]{{1,3}})(?:\t|[.)]?\s*(?=[^\W\d]|[“\"‘<\[(]))"
)
_LEADER_END = re.compile(r"(?:\. ?\. ?\.|…)\s*(?:\d{1,4}(?:, \d{1,4})*|[ivx]{1,6})$|(?:\. ?){7}$")
WORD = re.compile(r"[^\W\d_]{3}|[\u3041-\ud7a3]")
INSTITUTION = re.compile(
    r"(?i)\b(?:univ|[iı]nstitu|istitut|depart[ae]?m|départ|dipartim|dept\b|facul|fakult|facolt|school|escola"
    r"|escuela|[ée]cole\b|college|colegio|hospital|h[oô]pital|clinic|klinik|cent(?:er|re|ro|rum)\b|laborat"
    r"|labs?\b|academ|division|ministry|foundation|funda[cç]|council|program|museum|observator|polytech"
    r"|politec|research|sciences?\b|technolog|engineering|corporation|company|society|association|agency"
    r"|services?\b|üniversite|uniwersytet|hochschule|inc\b|ltd\b|gmbh|llc\b|cnrs|inserm|unit\b|campus"
    r"|университет|институт)|universität|大学|學|研究|대학"
)
COUNTRY = re.compile(
    r"\b(?:U\.?S\.?A\b|UK\b|United (?:States|Kingdom|Arab)|(?:P\.? ?R\.? )?China|Japan|Korea|India|Pakistan"
    r"|Iran|Iraq|Turkey|Türkiye|Saudi Arabia|Egypt|Nigeria|Kenya|Ethiopia|Ghana|South Africa|Australia"
    r"|New Zealand|Canada|M[eé]xico|Bra[sz]il|Argentina|Chile|Colombia|Peru|Germany|Deutschland|France"
    r"|Ital(?:y|ia)|Spain|España|Portugal|Netherlands|Belgium|Switzerland|Austria|Sweden|Norway|Denmark"
    r"|Finland|Ireland|Poland|Czech|Hungary|Romania|Greece|Serbia|Croatia|Russia|Ukraine|Indonesia|Malaysia"
    r"|Singapore|Thailand|Viet ?[Nn]am|Philippines|Taiwan|Hong Kong|Bangladesh|Nepal|Sri Lanka"
    r"|Israel)\b(?=\s*(?:[.,;)]|$))"
)
GENRE = re.compile(
    r"(?i)(?:(?:original|research|review|regular|short|brief|full|length|case|clinical|technical|special"
    r"|invited|rapid|systematic|mini|feature|scientific|working|discussion|conference|open|access|article"
    r"|paper|report|communication|letter|note|editorial|commentary|perspective|study|series|contribution"
    r"|investigation|accepted|author|manuscript|preprint|title|page|artigo|art[ií]culo|de|to|the|editor|in"
    r"|press)s?\b\W*)+$"
)
PERIODICAL = re.compile(
    r"(?i)\b(?:journal|revista|revue|zeitschrift|jurnal|dergisi|proceedings of|transactions on|annals of"
    r"|bulletin|e?issn|vol(?:ume)?\.? ?\d|doi\b|www\.|https?:)"
)
IMPRINT = re.compile(
    r"(?i)\W{0,2}(?:copyright|\(c\) ?\d|received\b|accepted\b|published\b|submitted\b|revised\b|recebido"
    r"|recibido|citation\b|(?:how )?to cite|cite (?:this|as)|please cite|como citar|correspond(?:ence|ing)"
    r"|e-?mail|doi\b|https?:|www\.|(?:academic |handling )?edit(?:or|ed by)\b|open access"
    r"|this (?:is an open|(?:article|work) is (?:an open|licen|distrib|publish))|permission to make"
    r"|article (?:history|info)|a r t i c l e|available online|jel\b|pacs\b|msc\b|ams subject"
    r"|(?:\d+ )?mathematics subject|ccs concepts|acm reference|categories and|abbreviations"
    r"|supplementa\w+ (?:material|information)|electronic supplementary|manuscript received"
    r"|running (?:head|title)|licen[sc]e\b|to (?:link|whom)|downloaded from|issn)|[©Ⓒⓒ]|c⃝"
)
MONTHS = {
    name: number
    for names in (
        "jan feb mar apr may jun jul aug sep oct nov dec",
        "ene fev mär abr mai juin juil ago set out nov dez",
        "jan fév mar avr mag giu lug aoû set okt nov dic",
    )
    for number, name in enumerate(names.split(), 1)
}
_BACK_MATTER = (
    (ACKNOWLEDGEMENT, "acknowledgement"),
    (FUNDING, "funding"),
    (AVAILABILITY, "availability"),
    (APPENDIX, "annex"),
    (SUPPLEMENT, "annex"),
    (DECLARATION, "annex"),
)


def classify_back_matter(heading: str) -> str:
    """Return GROBID's back matter type for `heading`, or "" for a body section."""
    for pattern, kind in _BACK_MATTER:
        if pattern.match(heading):
            return kind
    return ""


def ends_with_leader(text: str) -> bool:
    """Return whether `text` ends with dots and a page number, as in a table of contents."""
    ending = text[-24:]
    return (ending.count(".") > 2 or "…" in ending) and bool(_LEADER_END.search(ending))


def is_affiliation(text: str) -> bool:
    """Return whether `text` names an institution or a country."""
    return bool(INSTITUTION.search(text) or COUNTRY.search(text))
