"""Bullets that OCR has read as other symbols."""

import pymupdf
import pytest

from blobproc_assets import process_pdf
from blobproc_assets.derive.misread_bullets import restore_bullets


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("¢ Life jackets", "• Life jackets"),
        ("Check:\n\n© the radio\nand its battery\n© Fuel", "Check:\n\n• the radio\nand its battery\n• Fuel"),
        ("+ Radio\n* Fuel\n\n+ Charts", "• Radio\n• Fuel\n\n• Charts"),
        ("¢ Test the radio.\ne Fill the tank.", "• Test the radio.\n• Fill the tank."),
    ],
)
def test_misread_bullet_is_restored(text, expected):
    assert restore_bullets(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "* Corresponding author\n+ Equal contribution\n© 2019 Harbour Press",
        "© Harbour Images\nA pier\n© Harbour Images\nA boat\n© Harbour Images",
        "Advantages:\n+ cheap\n+ quiet\n+ light",
        "¢ 25 a pound",
        "• Portos de Lisboa\ne Porto\n• Silva, J.\ne Santos, M.\n• Faro",
        "Assinam Barcos Ltda.\ne Redes Ltda.",
    ],
)
def test_symbol_that_is_not_a_bullet_is_kept(text):
    assert restore_bullets(text) == text


def test_misread_bullets_of_a_tesseract_text_layer_are_list_items_in_markdown():
    with pymupdf.open() as pdf:
        page = pdf.new_page()
        page.insert_text(
            (72, 200), "Check these items:\n¢ Life jackets\n© Fuel for the return", lineheight=1.4
        )
        pdf.xref_set_key(page.get_fonts()[0][0], "BaseFont", "/GlyphLessFont")
        markdown = process_pdf(pdf.tobytes(), assets=["markdown"]).markdown
    assert markdown.endswith("- Life jackets\n- Fuel for the return\n")
