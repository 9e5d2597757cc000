"""Fallback fonts, combining marks and mixed scripts, as word processors and typesetters paint them."""

import unicodedata

import pymupdf
import pytest

from blobproc_assets.models import Asset, Flag
from blobproc_assets_tests.support.pdf_builder import (
    PROSE,
    build_mapped_pdf,
    build_raw_pdf,
    derive_all,
    derive_text,
    extract_text,
    format_font,
    format_gaps,
    format_lines,
    format_text,
    format_unicode_map,
)


def build_fallback_pdf(text, fallback_characters):
    """Paint `text` as LibreOffice does: first without `fallback_characters`, then those in another font."""
    codes = {character: 33 + index for index, character in enumerate(dict.fromkeys(text))}
    content = "".join(
        format_text(f"<{codes[character]:02x}> Tj", x=72 + 6 * index, font=font)
        for font in "MN"
        for index, character in enumerate(text)
        if (character in fallback_characters) == (font == "N")
    )
    entries = f"/FirstChar 33/LastChar 126/Widths[{'600 ' * 94}]/ToUnicode {{0}}"
    return build_raw_pdf(
        content,
        fonts={"M": format_font("BAAAAA+Courier", entries), "N": format_font("CAAAAA+Courier-Bold", entries)},
        streams=[format_unicode_map({code: character for character, code in codes.items()})],
    )


def build_glyph_pdf(operators, glyphs, base_font="Courier"):
    """`glyphs` holds the text and the width of the codes from `a` on."""
    widths = " ".join(str(width) for _, width in glyphs)
    entries = f"/FirstChar 97/LastChar {96 + len(glyphs)}/Widths[{widths}]/ToUnicode {{0}}"
    return build_raw_pdf(
        format_text(operators, font="M"),
        fonts={"M": format_font(base_font, entries)},
        streams=[format_unicode_map({code: text for code, (text, _) in enumerate(glyphs, 97)})],
    )


@pytest.mark.parametrize(
    ("text", "fallback_characters"),
    [
        ("The limit is α ≤ 5 in each trial.", "α≤"),
        ("The keeper wrote маяк and ফল in his log", "маякফল"),
        ("কলম বই, ফল জল", "কলমবইফজ"),
        ("Tides of 5 Ω.", "Ω"),
    ],
)
def test_fallback_glyphs_are_at_their_position_in_the_line(text, fallback_characters):
    derivatives = derive_all(build_fallback_pdf(text, fallback_characters), [Asset.TEXT, Asset.MARKDOWN])
    assert derivatives[Asset.TEXT].content.decode().strip() == text
    assert text in derivatives[Asset.MARKDOWN].content.decode()


def test_actual_text_that_starts_with_a_mark_leaves_no_gap():
    cluster = "/Span<</ActualText<feff09cd09af>>> BDC (b) Tj EMC"
    pdf = build_glyph_pdf(f"(a) Tj {cluster} (c) Tj", [("দ", 600), ("য", 300), ("া", 300)])
    assert extract_text(pdf).strip() == "দ্যা"


@pytest.mark.parametrize(("cluster", "letter"), [("ọ̀", "r"), ("ช้", "ก"), ("កំ", "ត")])
def test_cluster_text_repeated_on_its_mark_is_extracted_once(cluster, letter):
    pdf = build_glyph_pdf("(abc) Tj", [(cluster, 600), (cluster, 0), (letter, 600)])
    assert extract_text(pdf).strip() == cluster + letter


@pytest.mark.parametrize(
    ("glyphs", "expected"),
    [([("ọ̀", 600), ("ọ̀", 600)], "ọ̀ọ̀"), ([("त्त्", 600), ("व", 600)], "त्त्व")],
    ids=["two glyphs", "conjunct"],
)
def test_cluster_that_is_painted_twice_is_kept(glyphs, expected):
    assert extract_text(build_glyph_pdf("(ab) Tj", glyphs)).strip() == expected


@pytest.mark.parametrize("text", ["за\u0301мок уже\u0301 стоит", "ọ\u0300rọ\u0300 mi"])
def test_advance_of_combining_accent_is_not_a_space(text):
    pdf = build_mapped_pdf(lambda encode: f"{encode(text)} Tj", text)
    assert extract_text(pdf).strip() == text


@pytest.mark.parametrize("head", ["з", "дог"])
def test_separately_painted_stress_accent_follows_its_vowel(head):
    pdf = build_mapped_pdf(lambda encode: f"[{encode(f'{head}´')} 600 {encode('амок')}] TJ", f"{head}´амок")
    assert extract_text(pdf).strip() == f"{head}а\u0301мок"


def test_gaps_around_latin_in_chinese_are_spaces_without_space_characters():
    text = "灯塔 LED 亮了 25 年"
    assert (
        extract_text(build_mapped_pdf(lambda encode: format_gaps(text, 0.25, encode), text)).strip() == text
    )


@pytest.mark.parametrize(("gap_em", "expected"), [(0.25, "灯塔LED lamp亮了"), (0.6, "灯塔 LED lamp 亮了")])
def test_narrow_gaps_around_latin_in_chinese_are_no_spaces_beside_space_characters(gap_em, expected):
    def format_line(encode):
        return "[" + f" {-1000 * gap_em} ".join(map(encode, ["灯塔", "LED lamp", "亮了"])) + "] TJ"

    assert extract_text(build_mapped_pdf(format_line, expected)).strip() == expected


def build_line_pdf(text):
    """Return a PDF that paints each character of `text` with a glyph. Nonspacing marks have no width."""
    characters = list(dict.fromkeys(text))
    glyphs = [(character, 0 if unicodedata.category(character) == "Mn" else 600) for character in characters]
    return build_glyph_pdf(
        f"<{bytes(97 + characters.index(character) for character in text).hex()}> Tj", glyphs
    )


@pytest.mark.parametrize(
    ("base_font", "character", "width", "expected"),
    [
        ("AAAAAC+Calibri", ":", 557, "nation"),
        ("AAAAAC+Calibri-Bold", "#", 656, "natton"),
        ("AAAAAC+Calibri", ":", 268, "na:on"),
        ("AAAAAC+Calibri-BoldItalic", "N", 656, "naNon"),
        ("AAAAAC+Cambria", ":", 557, "na:on"),
    ],
)
def test_calibri_ligature_mapped_to_ascii_is_identified_by_width(base_font, character, width, expected):
    glyphs = [("n", 525), ("a", 479), (character, width), ("o", 527)]
    assert extract_text(build_glyph_pdf("(abcda) Tj", glyphs, base_font)).strip() == expected


@pytest.mark.parametrize(
    ("base_font", "width", "expected"),
    [("ABCDEF+Calibri", 557, "nation"), ("CIDFont+F1", 557, "nation"), ("CIDFont+F1", 550, "na\ufffdon")],
)
def test_unmapped_calibri_ligature_is_identified_by_glyph_id(base_font, width, expected):
    descendant = (
        f"<</Type/Font/Subtype/CIDFontType2/BaseFont/{base_font}/DW 500/W[415[{width}]]"
        "/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>"
        f"/FontDescriptor<</FontName/{base_font}/Flags 4/FontFile3 {{1}}>>>>"
    )
    font = f"<</Subtype/Type0/BaseFont/{base_font}/Encoding/Identity-H/ToUnicode {{0}}"
    font += f"/DescendantFonts[{descendant}]>>"
    pdf = build_raw_pdf(
        format_text("<00010002019f00030001> Tj", font="M"),
        fonts={"M": font},
        streams=[
            format_unicode_map(dict(enumerate("nao", 1))),
            ("/Subtype/Type1C", pymupdf.Font("helv").buffer.decode("latin-1")),
        ],
    )
    assert extract_text(pdf).strip() == expected


@pytest.mark.parametrize(
    ("painted", "expected"),
    [
        ("dura琀椀on of the 昀氀ood", "duration of the flood"),
        ("吀椀搀攀 ⠀㄀⤀", "Tide (1)"),
        ("最攀 means 灯塔", "最攀 means 灯塔"),
        ("the numeral 一一", "the numeral 一一"),
    ],
)
def test_ascii_with_swapped_bytes_is_restored_outside_chinese(painted, expected):
    assert extract_text(build_line_pdf(painted)).strip() == expected


@pytest.mark.parametrize(
    ("painted", "expected"),
    [
        ("ส าคัญ", "สำคัญ"),
        ("น ้าทะเล", "น้ำทะเล"),
        ("ท\u0e4dางาน", "ทำงาน"),
        ("ทำางาน", "ทำงาน"),
        ("เรื ่องราว", "เรื่องราว"),
        ("กำรศึกษำ ควำมสำมำรถ ท ำงำน", "การศึกษา ความสามารถ ทำงาน"),
        ("คำนำ คำนำ คำนำ", "คำนำ คำนำ คำนำ"),
        ("ทำ คำ นำ สำ จำ มา", "ทำ คำ นำ สำ จำ มา"),
    ],
)
def test_thai_vowels_are_restored(painted, expected):
    assert extract_text(build_line_pdf(painted)).strip() == expected


@pytest.mark.parametrize(
    ("text", "is_garbled"),
    [
        ("यह ककताब ददन में ललखी गई और ववषय पर ननयम बने", True),
        ("यह किताब दिन में लिखी गई और ममता ने नियम बनाए", False),
        ("ពេល ទៅ ដែល គេ ធ្វើ ប្រទេស ខ្មែរ មែន", False),
        ("ការ េពល ែដល េគ ្របេទស ែមន", True),
    ],
    ids=["Hindi from Word", "Hindi", "Khmer", "Khmer in visual order"],
)
def test_page_with_impossible_syllables_is_garbled(text, is_garbled):
    assert (Flag.GARBLED in derive_text(build_line_pdf(text)).flags) == is_garbled


@pytest.mark.parametrize(
    ("characters", "entries", "is_unmapped"),
    [('!"#$', "", True), ("Tide", "", False), ('!"#$', "/Encoding/MacRomanEncoding", False)],
    ids=["identity map", "real map", "standard encoding"],
)
def test_renumbered_subset_with_identity_map_is_unmapped(characters, entries, is_unmapped):
    font = f"<</Subtype/TrueType/BaseFont/ABCDEF+Cambria{entries}/FirstChar 33/LastChar 36"
    font += "/Widths[593 278 555 488]/ToUnicode {0}>>"
    pdf = build_raw_pdf(
        format_lines(PROSE) + format_text("<21222324> Tj", y=500, font="M"),
        fonts={"M": font},
        streams=[format_unicode_map(dict(enumerate(characters, 33)))],
    )
    assert (Flag.UNMAPPED_GLYPHS in derive_text(pdf).flags) == is_unmapped
