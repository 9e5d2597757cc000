import unicodedata

import pymupdf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.derive.garbled_text import GARBLED_THRESHOLD, compute_garbled_score
from blobproc_assets.derive.language import detect_language
from blobproc_assets.derive.pdf.script_normalization import join_vertical_lines
from blobproc_assets.derive.text_normalization import (
    compose_accents,
    join_hyphens,
    normalize_text,
)
from blobproc_assets.models import Flag, Status
from blobproc_assets_tests.support.pdf_builder import (
    PROSE,
    build_page_pdf,
    build_raw_pdf,
    build_unmapped_font_pdf,
    derive_text,
    extract_text,
    format_text,
)

OTHER_PROSE = tuple(line.replace("e", "a").lower() for line in PROSE)
ANY_TEXT = st.text(st.characters(codec=None) | st.sampled_from("-\n ´a\xad\ud835"))


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("\ufb01nancial e\ufb00ort", "financial effort"),
        ("a\0b\x07c\u200b", "abc"),
        ("cafe\u0301\xa0x² ½ 5 \xb5m", "café x² ½ 5 μm"),
        ("\ud835\udc00 and \ud835 alone", "𝐀 and \ufffd alone"),
        ("soft\xadly bro\xad\nken", "softly bro-\nken"),
        ("\ufee3\ufeae", "مر"),
    ],
    ids=range(6),
)
def test_special_characters_are_normalized(raw, expected):
    assert normalize_text(raw) == expected


def test_each_character_is_nfc_after_normalization():
    texts = (normalize_text(f"a{chr(code_point)}") for code_point in range(0x3000))
    assert [text for text in texts if not unicodedata.is_normalized("NFC", text)] == []


@given(ANY_TEXT)
def test_normalized_text_is_nfc_utf8_without_controls(raw):
    text = join_hyphens(compose_accents(normalize_text(raw)))
    assert text.encode().decode() == text
    assert unicodedata.is_normalized("NFC", normalize_text(raw))
    assert all(character == "\n" or unicodedata.category(character) != "Cc" for character in text)


@pytest.mark.parametrize(
    ("hyphenated", "expected"),
    [
        ("sedi-\nment", "sediment"),
        ("sedi- \n\nment", "sediment"),
        ("SEDI-\nMENT", "SEDIMENT"),
        ("Berg-\nMcAllister", "Berg-McAllister"),
        (f"{PROSE[0]} SEDI-\n\nMENT", f"{PROSE[0]} SEDIMENT"),
        (f"{PROSE[0]} Berg-\n\nOkafor", f"{PROSE[0]} Berg-Okafor"),
        *((f"{PROSE[0]} {text}",) * 2 for text in ("sedi-\n\nThe", "Sedi-\n\nURL", "Sedi-\n\nTable 2")),
        (f"{PROSE[0]} Sedi-\n\nTrans. Mar. Geol. 4",) * 2,
        ("HIV-\n\nHIV+", "HIV-\n\nHIV+"),
        ("a well-\nknown case", "a well-known case"),
        ("well-\nness", "wellness"),
        ("sea-\nbed, the sea-bed", "sea-bed, the sea-bed"),
        ("sea-\nbed, the seabed, a sea, a bed", "seabed, the seabed, a sea, a bed"),
        ("tide-\ngauge, rain-gauge", "tide-gauge, rain-gauge"),
        ("state-of-\nthe-art", "state-of-the-art"),
        ("COVID-\n19 non-\nEuropean DNA-\nbinding", "COVID-19 non-European DNA-binding"),
        ("pre-\nand post-war", "pre-\nand post-war"),
        ("https://example.org/long-\nname", "https://example.org/long-name"),
        ("a list -\nof things", "a list -\nof things"),
    ],
)
def test_dehyphenation_keeps_compound_hyphens(hyphenated, expected):
    assert join_hyphens(hyphenated) == expected


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("M¨uller, Garc´ıa, ´Etienne", "Müller, García, Étienne"),
        *((unchanged, unchanged) for unchanged in ("it´s", "l´eau é", "set ˆa to", "`and`")),
    ],
)
def test_spacing_accents_are_composed_only_in_words(raw, expected):
    assert compose_accents(raw) == expected


def test_vertical_cjk_characters_are_joined():
    assert join_vertical_lines("春\nの\n海\n\n山と川\n空\n") == "春の海\n\n山と川\n空\n"


@pytest.mark.parametrize("sentence", ["海边的灯塔每天记录天气。", "שלום עולם ומלואו"])
def test_non_latin_scripts_are_in_logical_order(sentence):
    pdf = build_page_pdf(change=lambda page: page.insert_htmlbox(pymupdf.Rect(50, 50, 500, 200), sentence))
    assert extract_text(pdf).strip() == sentence


def test_overprinted_text_is_deduplicated_but_repeated_rows_are_kept():
    bold = [(72 + shift, 100 + shift, "Annual report") for shift in (0, 0.3, 0.5)]
    rows = [(72, 200 + 12 * row, "none found") for row in range(3)]
    assert extract_text(build_page_pdf(*bold, *rows)).split() == ("Annual report" + " none found" * 3).split()


def test_shadow_of_heading_is_left_out():
    content = "".join(format_text("(Annual report) Tj", 72 + shift, 700 - shift, size=24) for shift in (3, 0))
    assert extract_text(build_raw_pdf(content)).strip() == "Annual report"


@pytest.mark.parametrize("row_by_row", [True, False])
def test_prose_columns_are_extracted_sequentially(row_by_row):
    left = [(50, 100 + 12 * row, line) for row, line in enumerate(PROSE)]
    right = [(320, 100 + 12 * row, line) for row, line in enumerate(OTHER_PROSE)]
    lines = sorted(left + right, key=lambda line: line[1]) if row_by_row else left + right
    text = extract_text(build_page_pdf((250, 60, "A Heading"), *lines, (290, 800, "7")))
    assert text.split() == " ".join(("A Heading", *PROSE, *OTHER_PROSE, "7")).split()


def test_table_rows_stay_together():
    cells = [
        (x, 100 + 12 * row, f"{label} number {row} of the northern survey")
        for row in range(6)
        for x, label in ((50, "Station"), (320, "Reading"))
    ]
    assert extract_text(build_page_pdf(*cells)).split() == " ".join(cell for *_, cell in cells).split()


def test_glyph_ids_are_used_if_they_form_natural_language():
    text = derive_text(build_unmapped_font_pdf())
    assert text.content.split() == " ".join(PROSE).encode().split()
    assert text.flags == {Flag.GUESSED_CHARACTERS}


@pytest.mark.parametrize("shift", [-29, 3])
def test_garbled_glyph_ids_send_page_to_ocr(shift):
    text = derive_text(build_unmapped_font_pdf(shift=shift))
    assert text.status == Status.NEEDS_OCR
    assert text.flags == {Flag.GARBLED, Flag.NEEDS_OCR}
    assert text.figures["garbled_score"] > 0.9


@pytest.mark.parametrize(
    ("text", "garbled"),
    [
        ('!"#$%&\'(#)*+,$-!.#/&0"1%$*+2<3>#4?@$' * 5, True),
        ("".join(chr(ord(c) + 3) if c.isalpha() else c for c in " ".join(PROSE)), True),
        ("\ue001\ue002\ue003 " * 30, True),
        ("Смотритель маяка записывал погоду".encode("cp1251").decode("latin-1"), True),
        (" ".join(PROSE), False),
        ("12.5%* +3.1% $40 " * 40, False),
        ("Contents " + "." * 300 + " 7", False),
        ("GCCTGCGTTCCGGATC " * 30, False),
        ("if (a[i] > b[j] && !seen[k]) { sum += *p++; }\n" * 20, False),
        ("你好，世界！（１）" * 30, False),
    ],
    ids=range(10),
)
def test_garbled_score_separates_garbled_from_unusual_text(text, garbled):
    assert (compute_garbled_score(text) >= GARBLED_THRESHOLD) == garbled


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (" ".join(PROSE), "en"),
        ("Der Wärter des Leuchtturms schrieb jeden Morgen das Wetter auf.", "de"),
        ("12 34", ""),
    ],
)
def test_language_is_detected(text, code):
    assert detect_language(text) == code
