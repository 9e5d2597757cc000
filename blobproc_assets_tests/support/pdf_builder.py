"""Builders for unusual PDFs, and shortcuts that derive them."""

import json

import pymupdf

from blobproc_assets.derive.document import EXTRACTORS, derive_assets
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.models import Asset
from blobproc_assets.settings.derive import LimitSettings
from blobproc_assets_tests.support.samples import to_bytes

BASE_FONTS = {"H": "Helvetica", "T": "Times-Roman", "I": "Times-Italic", "C": "Courier"}
PROSE = (
    "The keeper of the lighthouse wrote down the weather",
    "every morning and every evening for many years, and",
    "his notes now help those who study the climate of the",
    "northern islands to see how the storms have changed",
    "since the days when nobody else was there to count",
    "them or to measure how long each of them went on.",
)


def derive_all(data, assets=tuple(EXTRACTORS), limits=None, **options):
    request = DeriveRequest(frozenset(assets), limits or LimitSettings(), **options)
    return {derivative.asset: derivative for derivative in derive_assets(data, request)}


def derive_text(data, **options):
    """Return the text `Derivative`."""
    return derive_all(data, [Asset.TEXT], **options)[Asset.TEXT]


def extract_text(data, **options):
    """Return the text as a string."""
    return derive_text(data, **options).content.decode()


def derive_json(data, asset, **options):
    return json.loads(derive_all(data, [asset], **options)[asset].content)


def build_page_pdf(*lines, width=595, height=842, change=None):
    """Return a PDF with each `(x, y, text)` of `lines` inserted in order, then `change(page)` applied."""
    document = pymupdf.open()
    page = document.new_page(width=width, height=height)
    for x, y, text in lines:
        page.insert_text((x, y), text, fontsize=10)
    if change:
        change(page)
    return to_bytes(document)


def concatenate_pdfs(*pdfs):
    document = pymupdf.open()
    for pdf in pdfs:
        document.insert_pdf(pymupdf.open(stream=pdf))
    return to_bytes(document)


def build_unmapped_font_pdf(lines=PROSE, shift=0):
    """Return a PDF whose font has no Unicode map. Each character code is the code point plus `shift`."""
    document = pymupdf.open(stream=build_page_pdf((72, 100, "x")))
    page = document[0]
    descendant = "<</Type/Font/Subtype/CIDFontType0/BaseFont/Mystery/DW 500"
    descendant += "/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>"
    document.update_object(program := document.get_new_xref(), "<</Subtype/Type1C>>")
    document.update_stream(program, pymupdf.Font("helv").buffer)
    descendant += f"/FontDescriptor<</FontName/Mystery/Flags 4/FontFile3 {program} 0 R>>>>"
    font = f"<</Type/Font/Subtype/Type0/BaseFont/Mystery/Encoding/Identity-H/DescendantFonts[{descendant}]>>"
    document.update_object(page.get_fonts()[0][0], font)
    hex_lines = ("".join(f"{ord(letter) + shift:04x}" for letter in line) for line in lines)
    content = "BT /helv 10 Tf 14 TL 72 700 Td " + " ".join(f"<{codes}> Tj T*" for codes in hex_lines) + " ET"
    document.update_stream(page.get_contents()[0], content.encode())
    return to_bytes(document)


def build_raw_pdf(content, *, fonts=None, streams=(), resources="", page_entries=""):
    """Return a one-page A4 PDF with the content stream `content`.

    The fonts /H, /T, /I and /C are predefined, and `fonts` maps more names to their dictionaries. `streams`
    holds (dictionary entries, data) pairs, which `{0}`, `{1}` and so on refer to in `fonts` and `resources`.
    """
    document = pymupdf.open()
    page = document.new_page()
    references = []
    for entries, data in [*streams, ("", content)]:
        document.update_object(xref := document.get_new_xref(), f"<<{entries}>>")
        document.update_stream(xref, data.encode("latin-1"))
        references.append(f"{xref} 0 R")
    all_fonts = {name: format_font(base_font) for name, base_font in BASE_FONTS.items()} | (fonts or {})
    font_entries = "".join(f"/{name}{font}" for name, font in all_fonts.items())
    entries = f"/Resources<</Font<<{font_entries}>>{resources}>>".format(*references)
    parent = document.xref_get_key(page.xref, "Parent")[1]
    entries += f"/Parent {parent}/MediaBox[0 0 595 842]/Contents {references[-1]}{page_entries}"
    document.update_object(page.xref, f"<</Type/Page{entries}>>")
    return to_bytes(document)


def format_font(base_font, entries="/Encoding/WinAnsiEncoding"):
    return f"<</Type/Font/Subtype/Type1/BaseFont/{base_font}{entries}>>"


def format_unicode_map(characters):
    """Return a `streams` entry for a ToUnicode map. `characters` is keyed by one-byte code."""
    pairs = " ".join(f"<{code:02x}> <{text.encode('utf-16-be').hex()}>" for code, text in characters.items())
    return (
        "",
        f"1 begincodespacerange <00> <ff> endcodespacerange {len(characters)} beginbfchar {pairs} endbfchar",
    )


def format_text(operators, x=72, y=700, font="T", size=10):
    return f"q BT /{font} {size} Tf {x} {y} Td {operators} ET Q\n"


def format_lines(lines, x=72, y=700, leading=14):
    return "".join(format_text(f"({line}) Tj", x, y - leading * row) for row, line in enumerate(lines))


def format_gaps(text, gap_em, encode=lambda word: f"({word})"):
    """Return a TJ operator that shows the words of `text` with offsets in place of spaces."""
    return "[" + f" {-1000 * gap_em:g} ".join(map(encode, text.split())) + "] TJ"


def build_mapped_pdf(template, text, base_font="Courier"):
    """Return a PDF whose font maps to the characters of `text`. `template(encode)` gives the operators."""
    codes = {character: 33 + index for index, character in enumerate(dict.fromkeys(text))}
    operators = template(lambda word: f"<{bytes(map(codes.get, word)).hex()}>")
    return build_raw_pdf(
        format_text(operators, font="M"),
        fonts={"M": format_font(base_font, "/Encoding/WinAnsiEncoding/ToUnicode {0}")},
        streams=[format_unicode_map({code: character for character, code in codes.items()})],
    )


def build_bitmap_font_pdf(
    operators, widths, *, dashes=(), pixels_per_em=None, name_prefix="a", characters=None
):
    """Return a PDF with a Type 3 font as TeX writes it. `widths` is in em, by code.

    With `pixels_per_em`, glyphs are measured in pixels and the font size is one pixel, as in dvips output.
    `characters` is the content of a Unicode map, by code.
    """
    units = pixels_per_em or 100
    streams = []
    for code, width in widths.items():
        right, bottom, top = (
            width * units,
            *((0.25 * units, 0.29 * units) if code in dashes else (0, 0.6 * units)),
        )
        streams.append(("", f"{right} 0 0 {bottom} {right} {top} d1 0 {bottom} {right} {top - bottom} re f"))
    all_widths = " ".join(str(widths.get(code, 0) * units) for code in range(256))
    scale, size = (1, 10 / pixels_per_em) if pixels_per_em else (0.01, 10)
    font = (
        f"<</Type/Font/Subtype/Type3/FontBBox[0 0 {units} {units}]/FontMatrix[{scale} 0 0 {scale} 0 0]"
        f"/CharProcs<<{''.join(f'/{name_prefix}{code} {{{index}}}' for index, code in enumerate(widths))}>>"
        f"/Encoding<</Differences[{' '.join(f'{code}/{name_prefix}{code}' for code in widths)}]>>"
        f"/FirstChar 0/LastChar 255/Widths[{all_widths}]"
        f"{f'/ToUnicode {{{len(widths)}}}' if characters else ''}>>"
    )
    if characters:
        streams.append(format_unicode_map(characters))
    return build_raw_pdf(format_text(operators, font="B", size=size), fonts={"B": font}, streams=streams)


def extract_words(data, **options):
    """Return the text with its whitespace collapsed."""
    return " ".join(extract_text(data, **options).split())
