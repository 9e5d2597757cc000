"""Glyph names that are missing from the Adobe Glyph List, which is all that MuPDF knows."""

import re
import unicodedata

from pymupdf import mupdf

from blobproc_assets.derive.text_normalization import REPLACEMENT

_TEX_SIZE_SUFFIX = re.compile(r"(?:[bB]igg?|text|display|wide|wider|widest)$")
_TEX_NAMES = {
    "angbracketleft": "⟨", "angbracketright": "⟩", "ceilingleft": "⌈", "ceilingright": "⌉",
    "floorleft": "⌊", "floorright": "⌋", "contintegral": "∮", "coproduct": "∐", "circledot": "⊙",
    "unionsq": "⊔", "unionmulti": "⊎", "vextendsingle": "|", "vextenddouble": "‖", "bardbl": "‖",
    "hat": "ˆ", "radicalbt": "√", "radicalvertex": "⏐", "radicaltp": "⏐", "prime": "′",
    "bracehtipdownleft": "\u200b", "bracehtipdownright": "\u200b", "bracehtipupleft": "⏟",
    "bracehtipupright": "\u200b", "epsilon1": "ϵ", "lscript": "ℓ", "negationslash": "\u0338",
    "similarequal": "≃", "lessmuch": "≪", "greatermuch": "≫", "latticetop": "⊤", "owner": "∋",
    "llbracket": "⟦", "rrbracket": "⟧", "star": "⋆", "triangle": "△", "vector": "\u20d7", "mapsto": "↦",
    "arrowhookleft": "↪", "arrowhookright": "↩", "leqslant": "⩽", "geqslant": "⩾",
    "csquotedblright": "“", "althyphen": "-",
}  # fmt: skip
# Linotype's Mathematical Pi and Universal Greek fonts name each glyph H and a catalogue number.
_LINOTYPE_NUMBERS = {
    9004: "Δ", 9024: "Ω", 9251: "α", 9252: "β", 9253: "γ", 9254: "δ", 9255: "ε", 9257: "η", 9258: "θ",
    9260: "κ", 9261: "λ", 9262: "μ", 9263: "ν", 9266: "π", 9267: "ρ", 9268: "σ", 9270: "τ", 9273: "χ",
    9274: "ψ", 9275: "ω", 9278: "φ", 11001: "+", 11002: "−", 11003: "×", 11004: "÷", 11005: "=",
    11006: "±", 11009: "∞", 11011: "∼", 11015: "≈", 11021: "<", 11022: ">", 11032: "′", 11033: "″",
    11034: "°", 11349: "≤", 11350: "≥", 17015: "©",
}  # fmt: skip
# The glyphs a1 to a206 of Zapf Dingbats. A space stands for an unassigned number.
_DINGBATS = (
    "✁✂✄☎✆✝✞✟✠✡☛☞✌✍✎✏✑✒✓✔✕✖✗✘✙✚✛✜✢✣✤✥✦✧★✩✪✫✬✭✮✯✰✱✲✳✴✵✶✷✸✹"
    "✺✻✼✽✾✿❀❁❂❃❄❅❆❇❈❉❊❋●❍■❏❑▲▼◆❖ ◗❘❙❚❯❱❲❳❨❩❬❭❪❫❴❵❛❜❝❞❡❢❣❤"
    "✐❥❦❧♠♥♦♣    ✉✈✇①②③④⑤⑥⑦⑧⑨⑩❶❷❸❹❺❻❼❽❾❿➀➁➂➃➄➅➆➇➈➉➊➋➌➍➎➏➐"
    "➑➒➓➔→➣↔↕➙➛➜➝➞➟➠➡➢➤➥➦➧➨➩➫➭➯➲➳➵➸➺➻➼➽➾➚➪➶➹➘➴➷➬➮➱✃❐❒❮❰"
)
DINGBAT_BY_NAME = {f"a{number}": dingbat for number, dingbat in enumerate(_DINGBATS, 1) if dingbat != " "}
# The CB fonts, LaTeX's default for Greek, name a glyph by its letter and accents, as in alphapsilioxia.
_GREEK_ACCENTS = {
    "psili": "\u0313", "dasia": "\u0314", "dialytika": "\u0308", "oxia": "\u0301", "tonos": "\u0301",
    "varia": "\u0300", "perispomeni": "\u0342", "ypogegrammeni": "\u0345",
}  # fmt: skip
_GREEK_ACCENT = re.compile("|".join(_GREEK_ACCENTS))
_GREEK_LETTER_BY_NAME = {
    (str.title if letter.isupper() else str.lower)(
        unicodedata.name(letter).partition("LETTER ")[2].replace(" ", "")
    ): letter
    for letter in "αβγδεζηθικλμνξοπρςστυφχψωϝϛϟϡΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩϜϚϞϠ"
}
_GREEK_SIGNS = {
    "psili": "᾿", "dasia": "῾", "psilioxia": "῎", "dasiaoxia": "῞", "psilivaria": "῍", "dasiavaria": "῝",
    "psiliperispomeni": "῏", "dasiaperispomeni": "῟", "dexiakeraia": "\u0374", "aristerikeraia": "͵",
    # An empty glyph, which keeps a sigma from taking its final form.
    "voidchar": "\u200b", "internalchar2": "\u200b",
}  # fmt: skip
_NAMES = _TEX_NAMES | {f"H{number}": character for number, character in _LINOTYPE_NUMBERS.items()}


def decode_glyph_name(name: str) -> str:
    """Return the character of the glyph `name`, or "" if the name is unknown."""
    if not name.isascii():
        return ""
    stem = _TEX_SIZE_SUFFIX.sub("", name)
    code_point = mupdf.ll_fz_unicode_from_glyph_name_strict(stem)
    if not code_point and re.fullmatch(r"u[0-9A-F]{5}", stem):
        code_point = int(stem[1:], 16)
    character = _NAMES.get(stem) or chr(code_point)
    return "" if character in ("\0", REPLACEMENT) else character


def decode_greek_glyph_name(name: str) -> str:
    """Return the character of the glyph `name` in a CB font, or "" if the name is not specific to them."""
    letter = _GREEK_LETTER_BY_NAME.get(_GREEK_ACCENT.sub("", name), "")
    accents = "".join(_GREEK_ACCENTS[accent] for accent in _GREEK_ACCENT.findall(name))
    character = unicodedata.normalize("NFC", letter + accents)
    return character if letter and len(character) == 1 else _GREEK_SIGNS.get(name, "")
