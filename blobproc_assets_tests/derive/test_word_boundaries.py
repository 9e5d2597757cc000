import pymupdf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.models import Asset
from blobproc_assets_tests.support.pdf_builder import (
    PROSE,
    build_bitmap_font_pdf,
    build_mapped_pdf,
    build_raw_pdf,
    derive_all,
    extract_words,
    format_font,
    format_gaps,
    format_lines,
    format_text,
)

SENTENCE = "Seven keepers of the lighthouse, all young, kept a log."


def format_tracked(text, tracking_em, word_gap_em=0.3):
    """Return a TJ operator that has offsets between letters and between words, and no spaces."""
    words = (f" {-1000 * tracking_em:g} ".join(f"({letter})" for letter in word) for word in text.split())
    return "[" + f" {-1000 * (tracking_em + word_gap_em):g} ".join(words) + "] TJ"


@pytest.mark.parametrize("font", "HTC")
@pytest.mark.parametrize("tracking_em", [0.16, 0.3, 0.6])
@pytest.mark.parametrize("heading", ["WINTER STORMS OF 1987", "Contents", "a log of storms", "FAQ"])
def test_letter_spaced_heading_is_joined(heading, tracking_em, font):
    with_spaces = format_text(f"{20 * tracking_em} Tc ({heading}) Tj", font=font, size=20)
    with_offsets = format_text(format_tracked(heading, tracking_em), y=600, font=font, size=9)
    assert extract_words(build_raw_pdf(with_spaces + with_offsets)) == f"{heading} {heading}"


def test_letter_spaced_word_is_joined_inside_normal_line():
    operators = "[(der)-330(alte)-330] TJ 2 Tc (Leuchtturm) Tj 0 Tc [-330(steht)-330(noch)] TJ"
    assert extract_words(build_raw_pdf(format_text(operators))) == "der alte Leuchtturm steht noch"


@pytest.mark.parametrize("operators", ["10 Tc (STORM LOG) Tj", format_tracked("STORM LOG", 1)])
def test_heading_spaced_by_one_em_is_joined(operators):
    assert extract_words(build_raw_pdf(format_text(operators))) == "STORM LOG"


def test_kerned_letter_spaced_heading_is_joined():
    operators = "2 Tc [(W)90(A)80(VES AND TIDES)] TJ"
    assert extract_words(build_raw_pdf(format_text(operators))) == "WAVES AND TIDES"


def test_letter_spaced_cyrillic_is_joined():
    text = "ЖУРНАЛ МАЯКА"
    assert extract_words(build_mapped_pdf(lambda encode: f"3 Tc {encode(text)} Tj", text)) == text


@pytest.mark.parametrize(
    "text", ["A B C D E", "1 2 3 4 5", "the vowels are a e i o u in this alphabet", "x y z w"]
)
def test_one_letter_words_stay_apart(text):
    assert extract_words(build_raw_pdf(format_text(format_gaps(text, 0.33)))) == text


@pytest.mark.parametrize("font", "HTI")
@pytest.mark.parametrize("gap_em", [0.07, 0.11, 0.145])
def test_tight_word_gaps_become_spaces(gap_em, font):
    derivatives = derive_all(build_raw_pdf(format_text(format_gaps(SENTENCE, gap_em), font=font)))
    assert SENTENCE in derivatives[Asset.TEXT].content.decode()
    assert SENTENCE in derivatives[Asset.TEI].content.decode()


def test_tight_word_gaps_become_spaces_on_rotated_page():
    pdf = build_raw_pdf(format_text(format_gaps(SENTENCE, 0.12)), page_entries="/Rotate 90")
    assert extract_words(pdf) == SENTENCE


def test_short_tight_line_is_repaired_with_its_page():
    content = format_text(format_gaps(SENTENCE, 0.13)) + format_text(format_gaps("It rained.", 0.13), y=686)
    assert extract_words(build_raw_pdf(content)) == f"{SENTENCE} It rained."


@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        ("[(Leucht)-28(turm)30(w)-28(aerter)20(wohnungen)] TJ", "Leuchtturmwaerterwohnungen"),
        (
            "[(https://)-110(example.)-110(org/)-110(lighthousekeepersandtheirlogs)] TJ",
            "https://example.org/lighthousekeepersandtheirlogs",
        ),
    ],
    ids=["kerning", "stretched URL"],
)
def test_long_word_is_not_split(operators, expected):
    assert extract_words(build_raw_pdf(format_text(operators))) == expected


@pytest.mark.parametrize("gap_em", [0.25, 0.5])
@pytest.mark.parametrize(
    "text",
    [
        "등대 지기는 매일 날씨를 적었다",
        "그 큰 배 두 척이",
        "მე ზღვა მიყვარს",
        "thuỷ thủ đã về nhà",
        "सागर का तट",
    ],
)
def test_word_gaps_become_spaces_in_other_scripts(text, gap_em):
    assert extract_words(build_mapped_pdf(lambda encode: format_gaps(text, gap_em, encode), text)) == text


def test_justified_chinese_gets_no_spaces():
    text = "灯 塔 每 天 记 录"
    assert (
        extract_words(build_mapped_pdf(lambda encode: format_gaps(text, 0.3, encode), text)) == "灯塔每天记录"
    )


def test_word_gap_after_symbol_becomes_space():
    text = "let 𝑥 be ∞ here"
    assert extract_words(build_mapped_pdf(lambda encode: format_gaps(text, 0.25, encode), text)) == text


@pytest.mark.parametrize("pixels_per_em", [41, 83])
def test_kerning_in_unscaled_bitmap_font_is_not_a_space(pixels_per_em):
    kern, gap = -28 * pixels_per_em, -333 * pixels_per_em
    operators = f"[(Sup){kern}(pose){gap}(w){-kern}(e){gap}(b){kern}(oard)] TJ"
    pdf = build_bitmap_font_pdf(operators, dict.fromkeys(b"Suposewbard", 0.5), pixels_per_em=pixels_per_em)
    assert derive_all(pdf, [Asset.TEXT])[Asset.TEXT].content == b"Suppose we board\n\f"


@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        (r"[(a \001)278( )-28(erce gale)] TJ", "a fierce gale"),
        (r"[(the \002)250( )(eet)] TJ", "the fleet"),
        (r"(wi\001 on the cliff top) Tj", "wifi on the cliff top"),
    ],
)
def test_space_after_ligature_is_removed_only_if_it_has_zero_width(operators, expected):
    fonts = {"L": format_font("Times-Roman", "/Encoding<</Differences[1/fi/fl]>>")}
    assert extract_words(build_raw_pdf(format_text(operators, font="L"), fonts=fonts)) == expected


@pytest.mark.parametrize("is_painted_first", [True, False])
@pytest.mark.parametrize("row_count", [2, 4])
@pytest.mark.parametrize(
    ("initial", "first_line", "expected"),
    [
        ("W", "inter storms came early", "Winter storms"),
        ("T", "HE STORMS came early", "THE STORMS"),
        ("\x93W", "inter storms came early", "“Winter storms"),
        ("A", "fter the storms came", "After the"),
        ("A", "keeper saw the storms", "A keeper"),
        ("I", "n winter the storms came", "In winter"),
        ("I", "remember the storms", "I remember"),
    ],
)
def test_drop_cap_joins_its_paragraph(initial, first_line, expected, row_count, is_painted_first):
    size = (14 * (row_count - 1) + 7) / 0.66
    width = pymupdf.get_text_length(initial.replace("\x93", '"'), "tiro", size)
    cap = format_text(f"({initial}) Tj", y=700 - 14 * (row_count - 1), size=size)
    paragraph = format_lines([first_line, *PROSE[:3]], x=75 + width)
    text = extract_words(build_raw_pdf(cap + paragraph if is_painted_first else paragraph + cap))
    assert text.startswith(expected)
    assert text.endswith(PROSE[2])


def test_large_letter_beside_capitalized_paragraph_stays_apart():
    content = format_text("(Q) Tj", y=686, size=32) + format_lines(PROSE, x=98)
    assert extract_words(build_raw_pdf(content)).startswith("Q The keeper")


def test_ocr_layer_with_positioned_letters_keeps_only_its_own_spaces():
    letters = "".join(f"({letter}) Tj 6.5 0 Td " for letter in "little fish in a still firth")
    assert extract_words(build_raw_pdf(format_text(f"3 Tr {letters}"))) == "little fish in a still firth"


@pytest.mark.parametrize("gap_em", [-0.3, 0.06])
def test_ocr_layer_with_overlapping_or_close_words_gets_spaces(gap_em):
    assert extract_words(build_raw_pdf(format_text(f"3 Tr {format_gaps(SENTENCE, gap_em)}"))) == SENTENCE


def test_empty_spaces_around_subscript_are_removed():
    space = "/S 10 Tf ( ) Tj"
    subscript = f"{space} /T 7 Tf -2 Ts (2) Tj 0 Ts {space} /T 10 Tf"
    operators = f"(H) Tj {subscript} (O and CO) Tj {subscript} [-300(levels)] TJ"
    fonts = {"S": format_font("dummy-space", "/FirstChar 32/LastChar 32/Widths[1]")}
    assert extract_words(build_raw_pdf(format_text(operators), fonts=fonts)) == "H2O and CO2 levels"


@pytest.mark.parametrize("text", ["▶ Маяк", "▶ été", "▶ φάρος"])
def test_gap_between_symbol_and_non_ascii_word_is_a_space(text):
    assert extract_words(build_mapped_pdf(lambda encode: format_gaps(text, 0.4, encode), text)) == text


@pytest.mark.parametrize("mark", ["7", "b"])
def test_raised_mark_is_separated_from_following_url(mark):
    operators = f"/T 6 Tf 4 Ts ({mark}) Tj /T 10 Tf 0 Ts (https://example.org) Tj"
    assert extract_words(build_raw_pdf(format_text(operators))) == f"{mark} https://example.org"


def test_tokens_of_fixed_column_listing_are_joined():
    tokens = "[(open)-130(.)-130(log)-130(,)-800(tides)-130(_2)-130(;)] TJ"
    assert extract_words(build_raw_pdf(format_text(f"0.6 Tc {tokens}", font="C"))) == "open.log, tides_2;"


def test_narrow_word_gaps_between_monospaced_words_are_kept():
    assert (
        extract_words(build_raw_pdf(format_text(format_gaps("list -a .cache", 0.25), font="C")))
        == "list -a .cache"
    )


def test_raised_number_is_separated_from_following_word():
    operators = "/T 6 Tf 4 Ts (2) Tj /T 10 Tf 0 Ts (Department of Tides, 4Seasons Road) Tj"
    assert extract_words(build_raw_pdf(format_text(operators))) == "2 Department of Tides, 4Seasons Road"


@given(
    st.lists(
        st.tuples(
            st.text("abfiThW1 .", min_size=1, max_size=22), st.integers(-700, 0), st.sampled_from([0, 2, 5])
        ),
        min_size=1,
        max_size=8,
    )
)
def test_repairs_change_only_whitespace(fragments):
    operators = " ".join(f"{tracking} Tc [({text}) {offset}] TJ" for text, offset, tracking in fragments)
    pdf = build_raw_pdf(format_text(operators, x=1, size=10).replace("BT", "0.1 0 0 0.1 0 0 cm BT"))
    assert extract_words(pdf).replace(" ", "") == "".join(text for text, *_ in fragments).replace(" ", "")


def test_full_width_words_of_one_repeated_letter_are_separated():
    text = "ＡＡＡ ＡＡＡ"
    pdf = build_mapped_pdf(lambda encode: format_gaps(text, 0.3, encode), text)
    assert extract_words(pdf).split() == ["AAA", "AAA"]
