"""TeX's font encodings, and how to recognize one in a bitmap font that has only character codes."""

import string
from collections.abc import Callable, Mapping

type Encoding = dict[int, str]


def _build_encoding(rows: Mapping[int, str]) -> Encoding:
    """`rows` maps a code to the characters from that code on. A space stands for an unassigned code."""
    return {
        code: character
        for first_code, row in rows.items()
        for code, character in enumerate(row, first_code)
        if character != " "
    }


OT1 = _build_encoding({0: "ΓΔΘΛΞΠΣΥΦΨΩﬀﬁﬂﬃﬄıȷ`´ˇ˘¯˚¸ßæœøÆŒØ", 34: "”", 92: "“", 94: "ˆ˙", 123: "–—˝˜¨"})
T1 = _build_encoding(
    {
        0: "`´ˆ˜¨˝˚ˇ˘¯˙¸˛‚‹›“”„«»–—\u200b ıȷﬀﬁﬂﬃﬄ",
        127: "-ĂĄĆČĎĚĘĞĹĽŁŃŇŊŐŔŘŚŠŞŤŢŰŮŸŹŽŻĲİđ§ăąćčďěęğĺľłńňŋőŕřśšşťţűůÿźžżĳ¡¿£",
        192: "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÐÑÒÓÔÕÖŒØÙÚÛÜÝÞẞàáâãäåæçèéêëìíîïðñòóôõöœøùúûüýþß",
    }
)
T2A = {code: character for code, character in T1.items() if code < 128} | _build_encoding(
    {156: "Ё№", 188: "ё„«»" + bytes(range(192, 256)).decode("cp1251")}
)
TS1 = _build_encoding({132: "†‡‖‰•℃", 151: "™", 162: "¢£¤¥¦§¨©ª ¬ ®¯°±²³´μ¶·", 191: "€", 214: "×", 246: "÷"})
OML = _build_encoding({0: "ΓΔΘΛΞΠΣΥΦΨΩαβγδϵζηθικλμνξπρστυϕχψωεϑϖϱςφ↼↽⇀⇁", 58: ".,</>⋆∂", 96: "ℓ"})
OMS = _build_encoding(
    {
        0: "−·×∗÷⋄±∓⊕⊖⊗⊘⊙◯∘•≍≡⊆⊇≤≥⪯⪰∼≈⊂⊃≪≫≺≻←→↑↓↔↗↘≃⇐⇒⇑⇓⇔↖↙∝′∞∈∋△▽\u0338 ∀∃¬∅ℜℑ⊤⊥ℵ",
        91: "∪∩⊎∧∨⊢⊣⌊⌋⌈⌉{}⟨⟩|‖↕⇕\\≀√⨿∇∫⊔⊓⊑⊒§†‡¶♣♢♡♠",
    }
)

_LOWERCASE = frozenset(string.ascii_lowercase.encode())
_VOWELS = frozenset(b"aeou")
_TEXT_PUNCTUATION = frozenset(b",-." + string.digits.encode())
_TS1_ASCII = frozenset(b"$'*`")
_T1_QUOTE_PAIRS = ({16, 17}, {16, 18}, {19, 20})
_OMS_RELATIONS = frozenset({2, 6, 20, 21, 24, 25})  # These have the width of the minus sign.


def infer_encoding(widths: Mapping[int, float], is_dash: Callable[[int], bool]) -> Encoding:
    """Return the encoding of a font with these glyph `widths` by code, or {} if that is ambiguous.

    `is_dash` returns whether the glyph at a code is a horizontal bar.
    """
    codes = widths.keys()
    lowercase_count = len(codes & _LOWERCASE)
    relation_widths = [widths[code] for code in codes & _OMS_RELATIONS]
    if (0 in codes and is_dash(0)) or (
        len(relation_widths) > 1 and len(set(relation_widths)) == 1 and not codes & _VOWELS
    ):
        return OMS
    if sum(code >= 224 for code in codes) >= (20 if lowercase_count else 6):
        return T2A
    if codes - _TS1_ASCII <= TS1.keys():
        return TS1
    if _is_t1_punctuation(widths, is_dash):
        return T1
    if _is_math_italic(widths):
        return OML
    if lowercase_count < 3 and not codes & _TEXT_PUNCTUATION:
        return {}
    is_slashed_o = 28 in codes and widths[28] == widths.get(ord("o"))
    ot1_score = len(codes & {11, 12, 13, 14, 15, 19, 25, 127}) + 3 * is_slashed_o
    ot1_score += 3 * any(code in codes and is_dash(code) for code in (123, 124))
    t1_score = len(codes & {17, 27, 28, 29, 30, 31}) + 3 * any(code > 127 for code in codes)
    t1_score += 3 * any(code in codes and is_dash(code) for code in (21, 22) if code == 21 or 11 not in codes)
    if ot1_score == t1_score:
        # Opening quotes are code 92 in OT1, and come with closing ones.
        return OT1 if {34, 92} <= codes and len(set(widths.values())) > 1 else {}
    return OT1 if ot1_score > t1_score else T1


def _is_t1_punctuation(widths: Mapping[int, float], is_dash: Callable[[int], bool]) -> bool:
    """A document may take only its dashes or quotation marks from a bitmap font."""
    quotes = {code for code in widths if not (code in (21, 22) and is_dash(code))}
    return not quotes or (quotes in _T1_QUOTE_PAIRS and len({widths[code] for code in quotes}) == 1)


def _is_math_italic(widths: Mapping[int, float]) -> bool:
    codes = widths.keys()
    if any(code > 127 for code in codes) or len(set(widths.values())) == 1:
        return False
    if ord("f") in codes and ord("e") in codes:  # Only math italic has an f as wide as its e.
        return widths[ord("f")] > 0.95 * widths[ord("e")]
    has_greek = any(code in codes for code in (*range(11, 27), *range(32, 40)))
    return has_greek and not codes & _TEXT_PUNCTUATION and bool(codes & {58, 59})
