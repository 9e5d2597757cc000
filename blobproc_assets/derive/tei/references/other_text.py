"""Recognizes text that follows a reference list in the list's own font: biographies, notices and notes."""

import re

from blobproc_assets.derive.layout import lexicon

_OCCUPATION = (
    r"(?i:professor|lecturer|student|candidate|researcher|research (?:assistant|associate)|scientist|fellow"
    r"|engineer\b|director|editor|member of|head of|chair of|pursuing|working (?:at"
    r"|toward)|profesor|doctor|doutor"
    r"|professeur|maître de|chercheu|wissenschaftliche)"
)
_BIOGRAPHY = re.compile(
    r"(?:[^\W\d_a-z][\w.’'-]*+,? |(?:van|von|de|der|da) ){2,6}(?:[(\[](?!\d)[^()\[\]]{2,60}[)\]],? )?"
    r"(?:(?:received|earned|obtained|completed|holds) (?:his |her |(?:their|an?|the) "
    r"(?:[BMP]\w*\.|[BM]S|Ph|.*degree))"
    rf"|was born|graduated (?:from|in)|(?:is|has been|works|es|é|ist|est) (?:[\w-]++ ){{0,4}}{_OCCUPATION})"
    r"|(?:He|She) (?:is|was|has|received|joined) |(?:His|Her) (?:\w+ )?research "
)
_NOTICE = re.compile(
    r"\W{0,2}(?:(?:Manuscript r|R)eceived|Accepted|Submitted|Revised|Recebido|Recibido|Submiss[ãa]o|Aceit[eo]"
    r"|Aceptado|Aprovado|Reçu|Eingegangen)\b(?: (?:on|em|el|le|am|for publication|in revised form))?:? "
    r"(?:\d|[A-Z][a-z]+\.? \d)"
    r"|(?:©|Copyright ?©) ?\d{4},? (?:by|The Author)|(?:How to cite|Cite this (?:article|paper)|Como citar)"
    r"|This (?:article|work|is an?) (?:is )?(?:an )?(?:open.access|licensed"
    r"|distributed)|Publisher[’']s [Nn]ote"
    r"|\W{0,2}(?:[Cc]orresponding [Aa]uthor|Correspondence to|(?:Статья )?[Пп]оступила"
    r"|(?:Сведения|Информация) об автор|作者简介|作者簡介|基金项目|收稿日期|责任编辑|編輯|著者"
    r"(?:略歴|紹介)|저\s?자\s?소\s?개"
    r"|(?:논문)?(?:접수|투고)일)|[(（].{0,20}(?:受付|受理)"
)
_FINAL_HEADING = re.compile(
    r"(?i)(?:(?:end|foot)?notes|notas|anmerkungen|примечания|приложени[ея]"
    r"|附\s?[录錄]|付\s?録|부\s?록|注\s?释?"
    r"|(?:(?:subject|author|name) )?index|about the authors?"
    r"|(?:authors?\W* )?biograph(?:y|ies|ical (?:notes?|sketch(?:es)?))|vitae?)"
    r"(?: [A-ZА-Я\d])?[.:]?$"
)


def starts_other_text(text: str) -> bool:
    """Return whether `text` starts a biography, a publisher's notice or a translated abstract."""
    return bool(_NOTICE.match(text) or _BIOGRAPHY.match(text) or _starts_abstract(text))


def is_final_heading(text: str) -> bool:
    """Return whether `text` heads an appendix, notes or biographies, which may cite works themselves."""
    return not text[0].islower() and bool(_FINAL_HEADING.match(text) or lexicon.APPENDIX.match(text))


def _starts_abstract(text: str) -> bool:
    label = lexicon.ABSTRACT.match(text) or lexicon.KEYWORDS.match(text)
    return label is not None and not text[0].islower() and label[0].rstrip().endswith((":", "："))
