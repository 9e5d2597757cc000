import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.derive.formats.charsets import decode_text
from blobproc_assets.models import Flag
from blobproc_assets_tests.support.pdf_builder import derive_text, extract_text

RUSSIAN = "Смотритель маяка каждое утро записывал погоду и высоту воды в маленькую зелёную книгу."


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("name;town\nJoão;Besançon\nIñaki;Málaga", "cp1252"),
        ("It’s £5", "cp1252"),
        ("naïve résumé", "cp1252"),
        ("name;town\nPaweł;Łódź\nMichał;Gdańsk", "cp1250"),
        (RUSSIAN, "cp1251"),
        (RUSSIAN, "cp866"),
        (RUSSIAN, "utf-16"),
        (RUSSIAN, "utf-32"),
        ("Größe", "utf-8-sig"),
        ("High water at noon", "utf-16-le"),
        ("港の潮位を毎朝記録する。", "cp932"),
        pytest.param("tide " * 50_000 + "café crème", "cp1252", id="late-accents"),
    ],
)
def test_charset_is_detected_without_a_label(text, codec):
    assert extract_text(text.encode(codec), declared_type="text/plain") == f"{text}\n\f"


@pytest.mark.parametrize("codec", ["cp1252", "utf-8"])
def test_label_decides_an_ambiguous_text(codec):
    declared_type = "text/csv; charset=windows-1252"
    assert extract_text("Café;5 €".encode(codec), declared_type=declared_type) == "Café;5 €\n\f"


@pytest.mark.parametrize(
    ("text", "codec", "label"),
    [
        ("€5 – “net”", "cp1252", "ISO-8859-1"),
        ("€5 – “net”", "cp1252", "us-ascii"),
        ("朱镕基", "gbk", "gb2312"),
        ("①番", "cp932", "Shift_JIS"),
        ("똠방", "cp949", "ks_c_5601-1987"),
        ("항구", "iso2022_kr", "iso-2022-kr"),
        ("Größe", "cp850", "cp850"),
    ],
)
def test_label_resolves_to_its_superset(text, codec, label):
    assert decode_text(text.encode(codec), label) == text


@pytest.mark.parametrize(
    ("codec", "label"),
    [("utf-16", "shift_jis"), ("cp1251", "iso-8859-1"), ("cp1251", "utf-8"), ("koi8-r", "unknown-8bit")],
)
def test_wrong_label_is_ignored(codec, label):
    assert decode_text(RUSSIAN.encode(codec), label) == RUSSIAN


def test_invalid_byte_in_utf8_is_flagged_and_counted():
    text = derive_text(RUSSIAN.encode() + b"\xff.", declared_type="text/plain")
    assert text.content.decode() == f"{RUSSIAN}\ufffd.\n\f"
    assert text.flags == {Flag.INCOMPLETE}
    assert text.reason == "characters that could not be decoded: 1"


@given(
    st.text(st.characters(codec="utf-8", min_codepoint=0x20, exclude_characters="\ufeff")),
    st.text(max_size=8),
)
def test_utf8_round_trips_regardless_of_label(text, label):
    assert decode_text(f"é{text}".encode(), label) == f"é{text}"


def test_terminal_color_codes_are_dropped():
    assert extract_text(b"\x1b[1;32mPassed\x1b[0m [32m]", declared_type="text/plain") == "Passed [32m]\n\f"
