"""Fonts that hold symbols at the codes of letters and digits."""

import pymupdf
import pytest

from blobproc_assets.models import Flag
from blobproc_assets_tests.support.pdf_builder import (
    build_raw_pdf,
    derive_text,
    format_font,
    format_text,
    format_unicode_map,
)


def derive_pi_font_text(template, glyphs, base_font="ABCDEF+AdvP1234"):
    """Paint one of `glyphs`, each a glyph name and its mapped character, at each `{}` of `template`.

    The glyphs are bold, unlike the templates of symbols.
    """
    differences = "/".join(name for name, _ in glyphs)
    entries = (
        f"/FirstChar 1/LastChar {len(glyphs)}/Widths[{'570 ' * len(glyphs)}]/ToUnicode {{0}}"
        f"/Encoding<</Differences[1/{differences}]>>"
        f"/FontDescriptor<</FontName/{base_font}/Flags 4/FontFile3 {{1}}>>"
    )
    operators = (f") Tj /M 10 Tf <{code:02x}> Tj /T 10 Tf (" for code in range(1, len(glyphs) + 1))
    pdf = build_raw_pdf(
        format_text(f"({template.format(*operators)}) Tj"),
        fonts={"M": format_font(base_font, entries)},
        streams=[
            format_unicode_map({code: character for code, (_, character) in enumerate(glyphs, 1)}),
            ("/Subtype/Type1C", pymupdf.Font("tibo").buffer.decode("latin-1")),
        ],
    )
    return derive_text(pdf)


@pytest.mark.parametrize(
    ("template", "glyphs", "expected"),
    [
        ("p {} .05, n {} 30", [("less", ","), ("equal", "5")], "p < .05, n = 30"),
        ("5 {} 2 {}g of TNF-{}", [("plusminus", "6"), ("mu", "m"), ("alpha", "a")], "5 ± 2 μg of TNF-α"),
        ("at {}20 and {} 4", [("minus", "2"), ("greaterequal", "X")], "at −20 and ≥ 4"),
        ("pages 12{}19", [("endash", "e")], "pages 12–19"),
    ],
)
def test_symbols_are_identified_by_shape(template, glyphs, expected):
    derivative = derive_pi_font_text(template, glyphs)
    assert derivative.content.decode().strip() == expected
    assert derivative.flags == {Flag.GUESSED_CHARACTERS}


@pytest.mark.parametrize(
    ("glyphs", "base_font"),
    [
        ([("p", "p"), ("y", "y")], "AdvP1234"),
        ([("less", "<"), ("mu", "μ")], "AdvP1234"),
        ([("R", "r"), ("L", "l")], "AdvSerif-SC"),
        ([("less", ","), ("equal", "5")], "Display-Bold"),
    ],
    ids=["letters", "symbols", "small capitals", "other font name"],
)
def test_other_glyphs_keep_their_mapping(glyphs, base_font):
    derivative = derive_pi_font_text("from {} to {}", glyphs, base_font)
    assert derivative.content.decode().strip() == f"from {glyphs[0][1]} to {glyphs[1][1]}"
    assert not derivative.flags


def test_wrongly_mapped_glyph_of_unknown_shape_is_flagged():
    derivative = derive_pi_font_text("the gauge reads {} today", [("onequarter", ",")])
    assert derivative.content.decode().strip() == "the gauge reads \ufffd today"
    assert Flag.UNMAPPED_GLYPHS in derivative.flags
