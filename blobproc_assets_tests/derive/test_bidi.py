import unicodedata
from unittest.mock import patch

import pymupdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymupdf import mupdf

from blobproc_assets.models import Asset
from blobproc_assets_tests.support.pdf_builder import (
    build_mapped_pdf,
    build_raw_pdf,
    derive_all,
    extract_text,
    extract_words,
    format_font,
    format_gaps,
    format_text,
    format_unicode_map,
)
from blobproc_assets_tests.support.samples import to_bytes

LAM_ALEF = "لا"


def build_glyph_pdf(*glyphs):
    """Return a PDF that paints `glyphs` from left to right. A glyph may map to several letters."""
    document = pymupdf.open()
    page = document.new_page()
    page.insert_text((72, 100), "x", fontname="cour")
    codes = {glyph: 33 + number for number, glyph in enumerate(dict.fromkeys(glyphs))}
    pairs = " ".join(f"<{code:02x}> <{glyph.encode('utf-16-be').hex()}>" for glyph, code in codes.items())
    document.update_object(unicode_map := document.get_new_xref(), "<<>>")
    ranges = "1 begincodespacerange <00> <ff> endcodespacerange"
    document.update_stream(unicode_map, f"{ranges} {len(codes)} beginbfchar {pairs} endbfchar".encode())
    document.xref_set_key(page.get_fonts()[0][0], "ToUnicode", f"{unicode_map} 0 R")
    hex_codes = bytes(map(codes.get, glyphs)).hex()
    document.update_stream(page.get_contents()[0], f"BT /cour 10 Tf 72 700 Td <{hex_codes}> Tj ET".encode())
    return to_bytes(document)


ONE, TWO, THREE = "המחקר", "בירושלים", "תלמידים"


@pytest.mark.parametrize(
    ("visual", "logical"),
    [
        (f"{THREE[::-1]} {TWO[::-1]} {ONE[::-1]}", f"{ONE} {TWO} {THREE}"),
        (f".{THREE[::-1]} 3.5 {TWO[::-1]} 2021 {ONE[::-1]}", f"{ONE} 2021 {TWO} 3.5 {THREE}."),
        (f"{THREE[::-1]} 20 10 {ONE[::-1]}", f"{ONE} 10 20 {THREE}"),
        (f"{THREE[::-1]} Big Data {ONE[::-1]}", f"{ONE} Big Data {THREE}"),
        (f"The two words {TWO[::-1]} {ONE[::-1]} are Hebrew.", f"The two words {ONE} {TWO} are Hebrew."),
    ],
    ids=["words", "numbers", "two numbers", "a Latin phrase", "in English"],
)
def test_rtl_line_is_in_logical_order(visual, logical):
    derivatives = derive_all(build_glyph_pdf(*visual), [Asset.TEXT, Asset.TEI])
    assert derivatives[Asset.TEXT].content.decode().strip() == logical
    assert logical in derivatives[Asset.TEI].content.decode()


def test_rtl_ligature_keeps_letter_order():
    assert extract_text(build_glyph_pdf("م", LAM_ALEF, "س")).strip() == f"س{LAM_ALEF}م"


@given(st.text(f"{ONE}ab12 .%", min_size=1, max_size=30))
def test_reordering_preserves_all_characters(line):
    assert sorted("".join(extract_text(build_glyph_pdf(*f"{line} {TWO}")).split())) == sorted(
        "".join(f"{line}{TWO}".split())
    )


@pytest.mark.parametrize("number", ["١٩٨٧", "۱۳۶۶", "٣٫١٤", "١٢:٤٥"])
@pytest.mark.parametrize("word", ["", "عام "], ids=["alone", "after a word"])
def test_arabic_indic_digits_keep_their_order(word, number):
    assert extract_text(build_glyph_pdf(*number, *word[::-1])).strip() == f"{word}{number}"


@pytest.mark.parametrize("brackets", ["()", ")(", "[]"], ids=["by shape", "by meaning", "square"])
@pytest.mark.parametrize(("visual", "logical"), [(TWO[::-1], TWO), ("1987", "1987"), ("GPS", "GPS")])
def test_brackets_in_rtl_text_open_first(brackets, visual, logical):
    pdf = build_glyph_pdf(*f"{THREE[::-1]} {brackets[0]}{visual}{brackets[1]} {ONE[::-1]}")
    opening, closing = sorted(brackets)
    assert extract_text(pdf).strip() == f"{ONE} {opening}{logical}{closing} {THREE}"


@pytest.mark.parametrize(
    ("visual", "logical"), [("(GPS) 1987", "1987 (GPS)"), ("Smith (1987)", "Smith (1987)"), ("%35", "35%")]
)
def test_punctuation_stays_with_embedded_phrase(visual, logical):
    pdf = build_glyph_pdf(*f"{THREE[::-1]} {visual} {TWO[::-1]} {ONE[::-1]}")
    assert extract_text(pdf).strip() == f"{ONE} {TWO} {logical} {THREE}"


@pytest.mark.parametrize("phrase", ["GPS", "1987", "Big Data", "g(x)"])
def test_gap_at_change_of_direction_is_a_space(phrase):
    visual = f"{THREE[::-1]} {TWO[::-1]} {phrase} {ONE[::-1]}"
    pdf = build_mapped_pdf(lambda encode: format_gaps(visual, 0.3, encode), visual)
    assert extract_text(pdf).strip() == f"{ONE} {phrase} {TWO} {THREE}"


def test_unpaired_bracket_does_not_split_embedded_phrase():
    pdf = build_glyph_pdf(*f"{TWO[::-1]} g(x) {ONE[::-1]} (1")
    assert "g(x)" in extract_text(pdf)


def test_space_without_advance_between_arabic_letters_is_a_non_joiner():
    def format_word(encode):
        return f"[{encode('مور ')} 600 {encode('یم')}] TJ"

    assert extract_text(build_mapped_pdf(format_word, "می روم")).strip() == "می\u200cروم"


@pytest.mark.parametrize("symbol", ["\ufd3e", "\ufd3f", "\ufdfd"])
def test_presentation_form_without_decomposition_is_kept(symbol):
    pdf = build_glyph_pdf(*"ماع ", symbol, *" م\ufefc\ufeb3")
    assert extract_text(pdf).strip() == f"سلام {symbol} عام"


def test_tightly_set_arabic_line_keeps_its_spaces():
    logical = "في كل عام قلم جديد"
    pdf = build_mapped_pdf(lambda encode: format_gaps(logical[::-1], 0.12, encode), logical)
    assert extract_text(pdf).strip() == logical


def test_kerning_in_arabic_word_is_not_a_space():
    pdf = build_mapped_pdf(lambda encode: format_gaps("في رعت", 0.12, encode), "تعريف")
    assert extract_text(pdf).strip() == "تعريف"


@pytest.mark.parametrize(
    ("word", "visual", "logical"),
    [
        (ONE, "1990–1987", "1987–1990"),
        (ONE, "1987–1990", "1987–1990"),
        (ONE, "3-1", "3-1"),
        ("عام", "1990-1987", "1987-1990"),
        ("عام", "1987-03-04", "1987-03-04"),
        ("عام", "%12.5", "12.5%"),
    ],
)
def test_numbers_with_punctuation_are_in_logical_order(word, visual, logical):
    pdf = build_glyph_pdf(*f"{word[::-1]} {visual} {word[::-1]}")
    assert extract_text(pdf).strip() == f"{word} {logical} {word}"


def test_line_painted_run_by_run_from_the_right_is_one_line():
    visual_runs = [f" {ONE[::-1]}", "1987", f"{TWO[::-1]} "]

    def format_runs(encode):
        return "400 0 Td " + " ".join(f"{-6 * len(run)} 0 Td {encode(run)} Tj" for run in visual_runs)

    assert extract_text(build_mapped_pdf(format_runs, "".join(visual_runs))).strip() == f"{ONE} 1987 {TWO}"


def test_mostly_latin_line_of_rtl_page_is_read_from_the_right():
    url = "https://example.org/index"
    lines = [f"{ONE} {TWO} {THREE}"[::-1], f"{TWO[::-1]} {url} {ONE[::-1]}"]
    pdf = build_mapped_pdf(
        lambda encode: f"{encode(lines[0])} Tj 0 -50 Td {encode(lines[1])} Tj", "".join(lines)
    )
    assert f"{ONE} {url} {TWO}" in extract_text(pdf)


@pytest.mark.parametrize(
    "clusters",
    [
        ["שָׁ", "ל", "וֹ", "ם", " ", "לְ", "ךָ"],
        ["بِ", "سْ", "مِ", " ", "ا", "لا", "خْ", "ت", "ب", "ا", "رِ"],
    ],
    ids=["Hebrew", "Arabic"],
)
def test_actual_text_of_rtl_cluster_keeps_its_order(clusters):
    def format_clusters(encode):
        line = " ".join(
            f"/Span<</ActualText<feff{cluster.encode('utf-16-be').hex()}>>> BDC {encode(cluster[0])} Tj EMC"
            for cluster in reversed(clusters)
        )
        return f"{line} 0 -14 Td {line}"

    logical = unicodedata.normalize("NFC", "".join(clusters))
    assert extract_words(build_mapped_pdf(format_clusters, "".join(clusters))) == f"{logical} {logical}"


def test_rotated_rtl_line_is_in_logical_order():
    visual = f"{TWO[::-1]} 1987 {ONE[::-1]}"
    pdf = build_mapped_pdf(lambda encode: f"0 1 -1 0 99 99 Tm {format_gaps(visual, 0.3, encode)}", visual)
    assert extract_text(pdf).strip() == f"{ONE} 1987 {TWO}"


def test_punctuation_of_a_fallback_font_stays_in_its_line():
    def format_runs(encode):
        punctuation = f"{encode('.')} Tj 54 0 Td {encode(' ,')} Tj"
        return f"{punctuation} 12 0 Td {encode(ONE[::-1])} Tj -60 0 Td {encode(TWO[::-1])} Tj"

    pdf = build_mapped_pdf(format_runs, f"{ONE}{TWO}., ")
    assert extract_text(pdf).strip() == f"{ONE}, {TWO}."


def test_alef_of_zero_width_follows_the_lam_painted_after_it():
    cluster = "/Span<</ActualText<feff06330652>>> BDC <64> Tj EMC"
    font = format_font("Courier", "/FirstChar 97/LastChar 100/Widths[600 0 600 600]/ToUnicode {0}")
    pdf = build_raw_pdf(
        format_text(f"(abc) Tj {cluster}", font="M"),
        fonts={"M": font},
        streams=[format_unicode_map(dict(enumerate("مالس", 97)))],
    )
    assert extract_text(pdf).strip() == "سْلام"


@pytest.mark.parametrize(
    "formula", ["x + y − 1 = 0", "1.7 < a < 1.8", "(z − 4)(z + 2) = 0", "−12", "]0;+∞[", "[0;+∞[", "x = 2 cm"]
)
def test_formula_in_rtl_line_is_read_from_the_left(formula):
    pdf = build_glyph_pdf(*f".{THREE[::-1]} {formula} ({TWO[::-1]}) {ONE[::-1]}")
    assert formula in extract_text(pdf)


@pytest.mark.parametrize(
    ("visual", "logical"),
    [("7 = 4 + 3", "3 + 4 = 7"), ("++C", "C++"), ("B ، A", "A ، B"), ("A، B", "A، B"), (".x = 1", "x = 1.")],
)
def test_phrase_that_is_no_formula_follows_the_bidirectional_algorithm(visual, logical):
    pdf = build_glyph_pdf(*f"{THREE[::-1]} {visual} {ONE[::-1]}")
    assert extract_text(pdf).strip() == f"{ONE} {logical} {THREE}"


def test_fraction_does_not_split_rtl_line():
    def format_line(encode):
        fraction = f"48 7 Td {encode('31')} Tj 0 -14 Td {encode('45')} Tj"
        return f"{encode(THREE[::-1])} Tj {fraction} 16 7 Td {encode(ONE[::-1])} Tj"

    assert extract_text(build_mapped_pdf(format_line, f"{ONE}{THREE}1345")).strip() == f"{ONE} 31 45 {THREE}"


def test_closely_set_latin_line_is_not_merged_with_rtl_line():
    rtl_line = f"{ONE} {TWO} {THREE}"
    pdf = build_mapped_pdf(
        lambda encode: f"{encode('Smith')} Tj 0 -8.5 Td {encode(rtl_line[::-1])} Tj", f"Smith{rtl_line}"
    )
    assert extract_words(pdf) == f"Smith {rtl_line}"


def test_rtl_line_with_long_url_on_latin_page_is_read_from_the_right():
    url = "https://example.org/annual/reports/index"
    assert extract_text(build_glyph_pdf(*f"{TWO[::-1]} {url} {ONE[::-1]}")).strip() == f"{ONE} {url} {TWO}"


@pytest.mark.parametrize("quotes", ["«»", "»«"], ids=["by shape", "by meaning"])
def test_guillemets_in_rtl_text_open_first(quotes):
    pdf = build_glyph_pdf(*f"{quotes[0]}{TWO[::-1]}{quotes[1]} {ONE[::-1]}")
    assert extract_text(pdf).strip() == f"{ONE} «{TWO}»"


def test_text_painted_in_logical_order_keeps_marks_and_non_joiner():
    def format_letters(encode, clusters):
        return " ".join(f"-6 0 Td {encode(cluster)} Tj" for cluster in clusters)

    def format_word(encode):
        prefix, stem = format_letters(encode, ["مِ", "ی"]), format_letters(encode, ["رَ", "وَ", "م"])
        return f"{prefix} /Span<</ActualText<feff200c>>> BDC EMC {stem}"

    word = "مِی\u200cرَوَم"
    assert extract_text(build_mapped_pdf(format_word, word)).strip() == word


def test_cluster_text_repeated_on_rtl_mark_is_extracted_once():
    font = format_font("Courier", "/FirstChar 97/LastChar 100/Widths[0 600 600 600]/ToUnicode {0}")
    pdf = build_raw_pdf(
        format_text("(a) Tj /Span<</ActualText<feff0627064b>>> BDC (b) Tj EMC (cd) Tj", font="M"),
        fonts={"M": font},
        streams=[format_unicode_map(dict(enumerate(["اً", "ا", "د", "ج"], 97)))],
    )
    assert extract_text(pdf).strip() == "جداً"


@pytest.mark.parametrize("glyphs", ["ماع", "م\ufefc\ufeb3"], ids=["letters", "presentation forms"])
def test_rtl_page_without_actual_text_is_interpreted_twice(glyphs):
    line = f"{glyphs} " * 15
    pdf = build_mapped_pdf(lambda encode: f"{encode(line)} Tj 0 -14 Td " * 12, line)
    with patch.object(mupdf, "ll_pdf_process_contents", wraps=mupdf.ll_pdf_process_contents) as interpreter:
        extract_text(pdf)
    assert interpreter.call_count == 2


@pytest.mark.parametrize(("last_gap", "line_count"), [(2000, 1), (3000, 3)], ids=["justified", "table cells"])
def test_rtl_words_with_equal_wide_gaps_are_one_line(last_gap, line_count):
    def format_line(encode):
        left, middle, right = map(encode, (THREE[::-1], f" {TWO[::-1]}", f" {ONE[::-1]}"))
        return f"[{left} -2000 {middle} -{last_gap} {right}] TJ"

    text = extract_text(build_mapped_pdf(format_line, f"{ONE} {TWO}{THREE}"))
    assert len(text.strip().splitlines()) == line_count
