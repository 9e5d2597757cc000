import random

import pytest

from blobproc_assets.derive.garbled_text import compute_garbled_score
from blobproc_assets.derive.pdf.script_normalization import reorder_vowel_signs
from blobproc_assets.models import Flag, Status
from blobproc_assets_tests.support.pdf_builder import (
    PROSE,
    build_bitmap_font_pdf,
    build_mapped_pdf,
    build_raw_pdf,
    derive_text,
    extract_words,
    format_font,
    format_lines,
    format_text,
    format_unicode_map,
)


def build_text_pdf(text):
    return build_mapped_pdf(lambda encode: f"{encode(text)} Tj", text)


def build_remapped_pdf(base_font, operators, characters):
    return build_raw_pdf(
        format_text(operators, font="M"),
        fonts={"M": format_font(base_font, "/ToUnicode {0}")},
        streams=[format_unicode_map(characters)],
    )


def build_tex_pdf(codes, special_widths=(), **options):
    widths = {code: 0.3 if code in b"fil" else 0.5 for code in codes if code != 32} | dict(special_widths)
    operators = "[" + "-333".join(f"<{word.hex()}>" for word in codes.split(b" ")) + "] TJ"
    return build_bitmap_font_pdf(operators, widths, **options)


@pytest.mark.parametrize("offset", [0xF000, 0], ids=["private use", "Latin"])
@pytest.mark.parametrize(
    ("base_font", "codes", "expected"),
    [
        ("Symbol", b"m\xb3D\xb4", "μ≥Δ×"),
        ("ABCDEF+SymbolMT", b"b\xa3", "β≤"),
        ("Wingdings-Regular", b"\xfc\xa7", "✓▪"),
    ],
)
def test_symbol_font_codes_are_decoded(base_font, codes, expected, offset):
    text = derive_text(
        build_remapped_pdf(base_font, f"<{codes.hex()}> Tj", {code: chr(offset + code) for code in codes})
    )
    assert text.content.decode().strip() == expected
    assert not text.flags


def test_text_font_named_like_symbol_font_is_unchanged():
    assert extract_words(build_remapped_pdf("SegoeUISymbol", "(ma) Tj", {109: "m", 97: "a"})) == "ma"


def test_symbol_codes_in_renamed_font_are_flagged_as_guessed():
    text = derive_text(build_text_pdf("9 \uf06dg"))
    assert text.content.decode().strip() == "9 μg"
    assert text.flags == {Flag.GUESSED_CHARACTERS}


def test_symbol_font_inside_form_is_decoded():
    form = (
        "/Subtype/Form/BBox[0 0 595 842]/Resources<</Font<</S" + format_font("Symbol") + ">>>>",
        format_text("(p) Tj", font="S"),
    )
    assert extract_words(build_raw_pdf("/X Do", streams=[form], resources="/XObject<</X {0}>>")) == "π"


@pytest.mark.parametrize(
    ("extracted", "expected"),
    [("B\uf765\uf761\uf76d \uf731\uf739", "Beam 19"), ("a \uf001ne reef", "a fine reef")],
    ids=["small capitals", "ligature"],
)
def test_private_use_letters_are_decoded(extracted, expected):
    assert extract_words(build_text_pdf(extracted)) == expected


def test_unknown_private_use_character_is_flagged():
    assert derive_text(build_text_pdf("the \ue123 icon")).flags == {Flag.UNMAPPED_GLYPHS}


@pytest.mark.parametrize(
    ("base_font", "glyph_name", "expected"),
    [
        ("AdvP4C4E74", "C0", "−"),
        ("AdvP4C4E74", "onequarter", "="),
        ("MathematicalPi-One", "H11021", "<"),
        ("CMSY10", "mapsto", "↦"),
        ("CMEX10", "summationdisplay", "∑"),
        ("LibertineMathMI", "u1D465", "𝑥"),
    ],
)
def test_math_font_glyph_names_are_decoded(base_font, glyph_name, expected):
    font = format_font(
        base_font, f"/Encoding<</Differences[1/{glyph_name}]>>/FirstChar 1/LastChar 1/Widths[700]"
    )
    pdf = build_raw_pdf(format_text(r"(\001) Tj /T 10 Tf (12 degrees) Tj", font="M"), fonts={"M": font})
    assert extract_words(pdf) == f"{expected}12 degrees"


@pytest.mark.parametrize("name_prefix", ["a", ""], ids=["pdfTeX", "Distiller"])
@pytest.mark.parametrize(
    ("codes", "options", "expected"),
    [
        (
            b"a sti\x1b breeze ru\x1fes the \x1celd",
            {"special_widths": {28: 0.55}},
            "a stiff breeze ruffles the field",
        ),
        (b"a sti\x0b breeze ru\x0fes the \x0celd", {}, "a stiff breeze ruffles the field"),
        (b'\\near" rows 2{4', {"dashes": {123}}, "“near” rows 2–4"),
        (b"\x10near\x11 rows 2\x154", {"dashes": {21}}, "“near” rows 2–4"),
        (b"gro\xffe \xb2kody \xe9t\xe9", {}, "große škody été"),
        (b"Troms\x1c fjord", {}, "Tromsø fjord"),
        (b"\xec\xe0\xff\xea \xf1\xe2\xe5\xf2\xe8\xf2", {}, "маяк светит"),
        (b"\x00\x14", {"dashes": {0}}, "−≤"),
        (b"\x0bf \x16e", {"special_widths": {102: 0.55}}, "αf μe"),
    ],
    ids=["T1", "OT1", "OT1 punctuation", "T1 punctuation", "T1 letters", "OT1 letters", "T2A", "OMS", "OML"],
)
def test_tex_bitmap_font_encoding_is_guessed(codes, options, expected, name_prefix):
    text = derive_text(build_tex_pdf(codes, name_prefix=name_prefix, **options))
    assert text.content.decode().strip() == expected
    assert text.flags == {Flag.GUESSED_CHARACTERS}


@pytest.mark.parametrize(
    ("codes", "options", "expected"),
    [(b"$\x88", {}, "$•"), (b"\x15", {"dashes": {21}}, "–"), (b"\x13\x14", {}, "«»")],
    ids=["bullet", "dash", "quotation marks"],
)
def test_tex_bitmap_font_without_letters_is_decoded(codes, options, expected):
    assert extract_words(build_tex_pdf(codes, **options)) == expected


def test_tex_bitmap_font_with_dingbat_unicode_map_is_decoded():
    characters = {ord("a"): "❛", ord("e"): "❡", ord("l"): "❧", ord("d"): "❞", 0x1C: "✜"}
    text = derive_text(build_tex_pdf(b"a last \x1celd", {28: 0.55}, characters=characters))
    assert text.content.decode().strip() == "a last field"
    assert text.flags == {Flag.GUESSED_CHARACTERS}


def test_tex_bitmap_font_with_correct_unicode_map_is_unchanged():
    assert extract_words(build_tex_pdf(b"!a", characters={ord("!"): "→", ord("a"): "♣"})) == "→♣"


def test_prose_that_decodes_to_dingbats_is_garbled():
    table = str.maketrans("abcdefghijklmnopquvwy", "❛❜❝❞❡❢❣❤✐❥❦❧♠♥♦♣❘✉✈✇②")
    text = "a quick badger jumped in the hollow beyond".translate(table)
    assert Flag.GARBLED in derive_text(build_text_pdf(text)).flags


def test_dingbat_font_is_decoded():
    pdf = build_raw_pdf(format_text("(l4) Tj", font="Z"), fonts={"Z": format_font("ZapfDingbats", "")})
    assert extract_words(pdf) == "●✔"


def test_line_drawing_font_is_left_out():
    content = format_lines(PROSE) + format_text("(HHHHj) Tj", y=400, font="L")
    pdf = build_raw_pdf(content, fonts={"L": format_font("ABCDEF+LINE10")})
    assert extract_words(pdf) == " ".join(PROSE)


@pytest.mark.parametrize(
    ("extracted", "expected"),
    [
        ("if a \u0338= 0", "if a ≠ 0"),
        ("if a\u0338 ∈ H", "if a ∉ H"),
        ("if a =\u0338 −1", "if a ≠ −1"),
        ("x ↦→ y ←↩", "x ↦ y ↩"),
        ("Text c\u20dd 1999", "Text © 1999"),
        ("the curve\u0303 𝐹", "the curve 𝐹\u0303"),
        ("𝑧\u0304 𝑋", "𝑧\u0304 𝑋"),
    ],
)
def test_symbol_of_two_glyphs_is_joined(extracted, expected):
    assert extract_words(build_text_pdf(extracted)) == expected


@pytest.mark.parametrize("font", ["null", "5", format_font("CMEX10", "/Encoding<</Differences[1/#ff#fe]>>")])
def test_malformed_font_does_not_fail_the_page(font):
    assert extract_words(build_raw_pdf(format_lines(PROSE), fonts={"M": f" {font}"})) == " ".join(PROSE)


def test_ambiguous_bitmap_glyph_is_flagged():
    text = derive_text(build_tex_pdf(b"\x0e"))
    assert Flag.GARBLED in text.flags


def test_tex_bitmap_font_accent_is_composed():
    pdf = build_bitmap_font_pdf(r"[(r)(\023)500(ecifs)] TJ", dict.fromkeys(b"reci\x13s", 0.5) | {102: 0.3})
    assert extract_words(pdf) == "récifs"


@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        (r"[(Montr)-55(\264)388(eal)] TJ", "Montréal"),
        (r"[(Montre)388(\264)-55(al)] TJ", "Montréal"),
        (r"[(cafe)388(\264)-305(noir)] TJ", "café noir"),
        (r"[(MU)527(\250)-194(LLER)] TJ", "MÜLLER"),
        (r"[(gar)-55(\270)388(con)] TJ", "garçon"),
        (r"[(pr)-55(\264)388(ef)-55(\264)388(er)-55(\264)388(e)] TJ", "préféré"),
        (r"(the keeper\264s log) Tj", "the keeper´s log"),
    ],
)
def test_accent_is_composed_with_letter_under_it(operators, expected):
    assert extract_words(build_raw_pdf(format_text(operators))) == expected


@pytest.mark.parametrize("expected", ["-12 degrees", "pages 2-4", "north-east --flag"])
def test_visible_soft_hyphen_is_a_hyphen(expected):
    assert extract_words(build_text_pdf(expected.replace("-", "\xad"))) == expected


def test_soft_hyphen_without_width_is_removed():
    pdf = build_mapped_pdf(lambda encode: f"[{encode('light\xad')}600{encode('house')}] TJ", "lighthouse\xad")
    assert extract_words(pdf) == "lighthouse"


def test_full_width_latin_is_narrowed_but_chinese_punctuation_is_not():
    text = extract_words(build_text_pdf("灯塔（ＬＥＤ），见ＤＯＩ：１０．５５５５／ａ－１。"))
    assert text == "灯塔（LED），见DOI:10.5555/a-1。"


@pytest.mark.parametrize("clusters", [("कि", "ना", "रे"), ("স", "মু", "দ্রে"), ("கொ", "டி")])
def test_indic_cluster_from_several_fonts_keeps_its_actual_text(clusters):
    spans = "".join(
        f"/Span<</ActualText<feff{cluster.encode('utf-16-be').hex()}>>>BDC "
        "/M 10 Tf (a) Tj /N 10 Tf (b) Tj EMC "
        for cluster in clusters
    )
    font = format_font("Courier", "/ToUnicode {0}")
    pdf = build_raw_pdf(
        format_text(f"{spans} /T 10 Tf ( ) Tj {spans}"),
        fonts={"M": font, "N": font.replace("Courier", "Courier-Bold")},
        streams=[format_unicode_map({97: clusters[0][-1], 98: clusters[-1][0]})],
    )
    assert extract_words(pdf) == " ".join(["".join(clusters)] * 2)


def test_indic_vowel_signs_are_reordered_only_from_visual_order():
    logical = "किनारे स्थिर दिन"
    assert reorder_vowel_signs("िकनारे िस्थर िदन") == logical
    assert reorder_vowel_signs(logical) == logical


def test_unmapped_font_on_readable_page_is_flagged_for_ocr():
    fonts = {"M": format_font("Helvetica", "/ToUnicode {0}")}
    content = format_lines(PROSE) + format_text("(storm) Tj", y=500, font="M")
    unicode_map = format_unicode_map(dict.fromkeys(b"storm", "\ufffd"))
    text = derive_text(build_raw_pdf(content, fonts=fonts, streams=[unicode_map]))
    assert text.status is Status.SUCCESS
    assert text.flags == {Flag.UNMAPPED_GLYPHS, Flag.NEEDS_OCR}
    assert "unmapped-glyphs: 1 of 1 pages" in text.reason


@pytest.mark.parametrize(
    ("base_font", "glyph_names", "expected"),
    [
        ("ABCDEF+grmn1000", "lamda/omicrontonos/gamma/omicron/finalsigma", "λόγος"),
        ("ABCDEF+TeX-grmn1000", "upsilondasiaoxia/delta/omega/rho", "ὕδωρ"),
        ("ABCDEF+gsmn1000", "Delta/alpha/sigma/internalchar2/omicron", "Δασο"),
        ("ABCDEF+CSR10", "quotedblbase/a/n/o/csquotedblright", "„ano“"),
    ],
)
def test_glyph_names_of_national_tex_fonts_are_decoded(base_font, glyph_names, expected):
    font = format_font(base_font, f"/Encoding<</Differences[97/{glyph_names}]>>/FirstChar 97/LastChar 101")
    codes = "abcde"[: glyph_names.count("/") + 1]
    assert extract_words(build_raw_pdf(format_text(f"({codes}) Tj", font="M"), fonts={"M": font})) == expected


@pytest.mark.parametrize(("kern", "expected"), [(600, "Wrocław and Łomża"), (0, "Wroc�law and �Lomża")])
def test_unmapped_glyph_under_l_is_its_stroke(kern, expected):
    def format_words(encode):
        return f"[{encode('Wroc�')} {kern} {encode('law and �')} {kern} {encode('Lomża')}] TJ"

    assert extract_words(build_mapped_pdf(format_words, "Wroc�law and Lomża")) == expected


@pytest.mark.parametrize(
    ("extracted", "expected"),
    [
        ("Iсторiя Києва i Львова", "Історія Києва і Львова"),
        ("є Linux i Unix, том II", "є Linux i Unix, том II"),
        ("число i равно", "число i равно"),
    ],
    ids=["Ukrainian", "Latin words", "Russian"],
)
def test_latin_i_in_ukrainian_word_becomes_cyrillic(extracted, expected):
    assert extract_words(build_text_pdf(extracted)) == expected


def test_text_of_renumbered_eight_bit_codes_is_garbled():
    alphabet = [chr(code) for code in (*range(0x21, 0x7F), *range(0xA1, 0x100))]
    assert compute_garbled_score("".join(random.Random(1).choices(alphabet, k=1000))) == 1


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"{code}\n{chr(code)}\n" for code in range(0xA1, 0x100)),
        "ˆx ± ¯y · ˜z + ˙u < ¨v²\n" * 5 + "\n".join(PROSE),
    ],
    ids=["character table", "formulas"],
)
def test_text_with_many_rare_symbols_is_not_garbled(text):
    assert compute_garbled_score(text) == 0


def test_vowel_sign_after_independent_vowel_shows_visual_order():
    assert reorder_vowel_signs("আ\u09bfম ক\u09bfর") == "আমি করি"


def test_acute_accents_around_a_word_stay_quotation_marks():
    assert extract_words(build_text_pdf("the ´root´ user")) == "the ´root´ user"


@pytest.mark.parametrize(
    ("extracted", "expected"),
    [
        ("at 37◦C or 4 ˚C", "at 37°C or 4 °C"),
        ("by 45∘, at 52◦30′N", "by 45°, at 52°30′N"),
        ("the ‘‘neap’’ tide", "the “neap” tide"),
        ("the rı\u0301o", "the río"),
        *((text, text) for text in ("f1∘g and g2 ∘ h", "a ◦ Calm sea", "‘kıyı’ ‘su’")),
    ],
)
def test_lookalike_is_replaced_by_its_character(extracted, expected):
    assert extract_words(build_text_pdf(extracted)) == expected
