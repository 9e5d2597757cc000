"""The text of DrawingML, which slides, charts and the shapes on a sheet are written in."""

from collections.abc import Iterator

from lxml import etree

from blobproc_assets.derive.formats.baseline_shifts import get_script_shift, parse_shift, rewrite_shifted_runs
from blobproc_assets.derive.formats.office.package import Element, get_attribute, get_local_name
from blobproc_assets.derive.formats.symbol_fonts import decode_private_use, decode_symbols


def rewrite_runs(root: Element) -> None:
    """Write symbols and shifted numbers as the Unicode characters that they show."""
    _decode_symbol_runs(root)
    for paragraph in root.iter("{*}p"):
        rewrite_shifted_runs(paragraph.iterfind("{*}r"), _get_shift)


def _get_shift(run: Element) -> float:
    return get_script_shift(parse_shift(get_attribute(run.find("{*}rPr"), "baseline")))


def _decode_symbol_runs(root: Element) -> None:
    """A run's `latin` font applies to ordinary codes, and its `sym` font to private-use codes."""
    for run in root.iter("{*}r"):
        if (text := run.find("{*}t")) is not None and text.text:
            latin_font = get_attribute(run.find("{*}rPr/{*}latin"), "typeface")
            symbol_font = get_attribute(run.find("{*}rPr/{*}sym"), "typeface", latin_font)
            text.text = decode_symbols(decode_private_use(text.text, symbol_font), latin_font)


def iter_paragraph_texts(root: Element) -> Iterator[str]:
    etree.strip_elements(root, "{*}Fallback")
    rewrite_runs(root)
    for paragraph in root.iter("{*}p"):
        elements = paragraph.iter("{*}t", "{*}br")
        yield "".join("\n" if get_local_name(element) == "br" else element.text or "" for element in elements)
