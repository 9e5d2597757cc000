"""Ligatures that the Unicode map or the glyph name reduces to one letter."""

import pytest

from blobproc_assets.models import Flag
from blobproc_assets_tests.support.pdf_builder import (
    build_raw_pdf,
    derive_text,
    format_font,
    format_text,
    format_unicode_map,
)

WIDTHS = {"a": 444, "e": 444, "f": 333, "h": 500, "i": 278, "l": 278, "n": 500}


def build_ligature_pdf(text, ligatures, *, is_mapped=True):
    """`ligatures` holds the glyph name or None, the mapped text and the width of the codes from `A` on."""
    ligature_by_code = dict(enumerate(ligatures, ord("A")))
    widths = {ord(letter): width for letter, width in WIDTHS.items()}
    widths |= {code: width for code, (_, _, width) in ligature_by_code.items()}
    characters = {ord(letter): letter for letter in WIDTHS}
    characters |= {code: mapped_text for code, (_, mapped_text, _) in ligature_by_code.items()}
    differences = " ".join(f"{code}/{name}" for code, (name, *_) in ligature_by_code.items() if name)
    entries = (
        f"/FirstChar 0/LastChar 127/Widths[{' '.join(str(widths.get(code, 250)) for code in range(128))}]"
        f"/Encoding<</Differences[{differences}]>>{'/ToUnicode {0}' * is_mapped}"
    )
    return build_raw_pdf(
        format_text(f"({text}) Tj", font="M"),
        fonts={"M": format_font("Times-Roman", entries)},
        streams=[format_unicode_map(characters)],
    )


@pytest.mark.parametrize(
    ("text", "name", "mapped_text", "expected"),
    [
        ("Anal", "f_i", "f", "final"),
        ("Anal", "fi", "i", "final"),
        ("aAne", "f_f_i.alt", "f", "affine"),
        ("Aen", "T_h", "h", "Then"),
        ("Anal", "f_i", "fi", "final"),
        ("Aan", "f.alt", "f", "fan"),
        ("Aan", "f_i", "b", "ban"),
    ],
)
def test_truncated_ligature_is_restored_from_its_glyph_name(text, name, mapped_text, expected):
    derivative = derive_text(build_ligature_pdf(text, [(name, mapped_text, 333)]))
    assert derivative.content.decode().strip() == expected
    assert not derivative.flags


def test_named_ligature_without_unicode_map_has_all_its_letters():
    pdf = build_ligature_pdf("Aen", [("T_h", "T", 1050)], is_mapped=False)
    assert derive_text(pdf).content.decode().strip() == "Then"


def test_unnamed_ligatures_mapped_to_their_last_letter_are_guessed_from_their_widths():
    ligatures = [(None, "i", 556), (None, "l", 556), (None, "f", 620), (None, "i", 833), (None, "h", 1050)]
    derivative = derive_text(build_ligature_pdf("Ee Anal aDne Bea naC", ligatures))
    assert derivative.content.decode().strip() == "The final affine flea naff"
    assert derivative.flags == {Flag.GUESSED_CHARACTERS}


def test_unnamed_ligature_mapped_to_its_first_letter_is_flagged():
    derivative = derive_text(build_ligature_pdf("a Anal line in a fine hall", [(None, "f", 556)]))
    assert derivative.content.decode().strip() == "a f\ufffdnal line in a fine hall"
    assert Flag.UNMAPPED_GLYPHS in derivative.flags


def test_half_width_forms_are_not_taken_for_ligatures():
    derivative = derive_text(
        build_ligature_pdf("ABC", [(None, "l", 500), (None, "i", 500), (None, "e", 500)])
    )
    assert derivative.content.decode().strip() == "lie"
    assert not derivative.flags
