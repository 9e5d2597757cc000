"""Reads Word's XML format."""

import re
from collections.abc import Iterable, Iterator

from lxml import etree

from blobproc_assets.derive.formats.baseline_shifts import parse_shift, rewrite_shifted_runs
from blobproc_assets.derive.formats.blocks import BlockDocument
from blobproc_assets.derive.formats.office.anydoc_reader import parse_with_anydoc
from blobproc_assets.derive.formats.office.charts import rewrite_charts
from blobproc_assets.derive.formats.office.list_numbers import create_word_tag
from blobproc_assets.derive.formats.office.package import (
    Element,
    Package,
    get_attribute,
    get_local_name,
    remove_element,
    serialize_xml,
)
from blobproc_assets.derive.formats.office.word_fields import get_field_text
from blobproc_assets.derive.formats.symbol_fonts import decode_symbols, is_symbol_font

_NEEDS_REWRITE = re.compile(
    rb"[<:](sym|noBreakHyphen|ruby|sdt|customXml|vanish|ffData|txbxContent|textpath|del|moveFrom)\b"
    rb"|su(per|b)script|:position\s|Symbol|SYMBOL|symbol|[Dd]ings|BUTTON|\b(EQ|eq) "
)
_RUN_STYLE_REFERENCE = re.compile(rb"""rStyle\s[^<>"']*["']([^<>"']*)""")
_MARGIN_REFERENCE = re.compile(rb"erReference\s[^<>]*")
_SHAPE_LINK = re.compile(rb':hlinkClick\s[^<>]*?\bid="([\w.-]+)"')
_ATTRIBUTE = re.compile(rb'\b(type|id)="([^"]*)"')
_SHIFT_TAGS = ("{*}vertAlign", "{*}position")
_MAX_STYLE_DEPTH = 20
_MAX_LIST_LEVELS = 9
_FALSE_VALUES = ("0", "false", "off")
_WHITESPACE_BY_TAG = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n"}


def read_document(package: Package) -> BlockDocument:
    main_part = package.get_main_part("word/document.xml")
    styles = _RunStyles(package.parse_optional_parts(package.list_targets(main_part, "styles")))
    replacements = {
        name: serialize_xml(_rewrite_part(package.parse_part(name), styles))
        for name in (main_part, *package.list_targets(main_part, "footnotes", "endnotes"))
        if _needs_rewrite(package.read_bytes(name), styles)
    }
    for name in package.list_targets(main_part, "numbering"):
        for root in package.parse_optional_parts([name]):
            if _tag_list_numbers(root):
                replacements[name] = serialize_xml(root)
    document = parse_with_anydoc(package.replace_parts(replacements | rewrite_charts(package)))
    side_parts = package.find_parts(r"word/(header|footer|comments)\d*\.xml")
    side_parts = sorted(set(side_parts) - _find_unused_margin_parts(package, main_part))
    side_parts.sort(key=lambda name: ("header" not in name, "footer" not in name))
    roots = (_rewrite_part(root, styles) for root in package.parse_optional_parts(side_parts))
    document.append_paragraphs(text for root in roots for text in _iter_paragraph_texts(root))
    document.links.update(url for name in side_parts for url in package.list_targets(name, "hyperlink"))
    document.links |= _find_shape_links(package, main_part, replacements)
    # HTML or RTF that Word merges in on opening
    document.embedded += map(package.get_embedded_file, package.list_targets(main_part, "aFChunk"))
    return document


def _needs_rewrite(markup: bytes, styles: _RunStyles) -> bool:
    if styles.affects_text or _NEEDS_REWRITE.search(markup):
        return True
    style_ids = set(_RUN_STYLE_REFERENCE.findall(markup))
    return any(styles.has_shift(style_id.decode(errors="replace")) for style_id in style_ids)


def _find_shape_links(package: Package, main_part: str, replacements: dict[str, bytes]) -> set[str]:
    """anydoc reports the links of text, but not those of shapes and images."""
    ids = {
        key.decode()
        for key in _SHAPE_LINK.findall(replacements.get(main_part) or package.read_bytes(main_part))
    }
    return {link.target for key, link in package.read_relationships(main_part).items() if key in ids}


def _tag_list_numbers(root: Element) -> bool:
    """Return whether any label template has changed."""
    is_changed = False
    for definition in root:
        levels = list(definition.iter("{*}lvl"))[:_MAX_LIST_LEVELS]
        for source in levels:
            index = get_attribute(source, "ilvl")
            tag = create_word_tag(get_attribute(source.find(".//{*}numFmt"), "val", "decimal"))
            if not (tag and re.fullmatch("[0-8]", index)):
                continue
            is_changed, placeholder = True, f"%{int(index) + 1}"
            for level in levels:
                template = level.find("{*}lvlText")
                if template is not None and not _is_enabled(level.find("{*}isLgl")):  # forces digits
                    for key, value in template.items():
                        template.set(key, str(value).replace(placeholder, placeholder + tag))
    return is_changed


def _find_unused_margin_parts(package: Package, main_part: str) -> set[str]:
    """Word keeps the headers and footers of first and even pages after their option is switched off."""
    markup = package.read_bytes(main_part)
    settings = b"".join(map(package.read_bytes, package.find_parts(r"word/settings\.xml")))
    unused_types = {b"first"} if b"titlePg" not in markup else set()
    unused_types |= {b"even"} if b"evenAndOddHeaders" not in settings else set()
    relationships = package.read_relationships(main_part)
    used_ids: set[str] = set()
    unused_ids: set[str] = set()
    for reference in _MARGIN_REFERENCE.findall(markup):
        attributes = dict(_ATTRIBUTE.findall(reference))
        ids = unused_ids if attributes.get(b"type") in unused_types else used_ids
        ids.add(attributes.get(b"id", b"").decode(errors="replace"))
    return {relationships[key].target for key in unused_ids - used_ids if key in relationships}


class _RunStyles:
    """Resolves the properties that change a run's text, from the run or its character or paragraph style."""

    def __init__(self, roots: Iterable[Element]) -> None:
        styles = {get_attribute(style, "styleId"): style for root in roots for style in root.iter("{*}style")}
        parent_ids = {
            key: get_attribute(style.find("{*}basedOn"), "val", "\0") for key, style in styles.items()
        }
        own_properties = {key: _read_run_properties(style) for key, style in styles.items()}
        self._properties = _inherit_values(own_properties, parent_ids)
        self._shifts = _inherit_values(
            {key: _read_shifts(style) for key, style in styles.items()}, parent_ids
        )
        self.affects_text = any(
            properties.get("vanish") or any(map(is_symbol_font, properties.values()))
            for properties in self._properties.values()
        )

    def has_shift(self, style_id: str) -> bool:
        return any(self._shifts.get(style_id, {}).values())

    def get_shift(self, run: Element) -> float:
        """Ignores the paragraph style, which shifts all runs alike."""
        style_id = get_attribute(run.find("{*}rPr/{*}rStyle"), "val")
        return sum((self._shifts.get(style_id, {}) | _read_shifts(run)).values())

    def get_properties(self, run: Element) -> dict[str, str]:
        """`run` may also be a `pPr`, which has the properties of the paragraph mark."""
        properties = _read_run_properties(run)
        if not self.affects_text:
            return properties
        paragraph = next(run.iterancestors("{*}p"), run)
        references = (paragraph.find("{*}pPr/{*}pStyle"), run.find("{*}rPr/{*}rStyle"))
        paragraph_style, run_style = (
            self._properties.get(get_attribute(ref, "val"), {}) for ref in references
        )
        return paragraph_style | run_style | properties


def _inherit_values[Value](
    own_values: dict[str, dict[str, Value]], parent_ids: dict[str, str]
) -> dict[str, dict[str, Value]]:
    """Return the values of each style by its id, with those of the styles that it is based on."""
    values = dict(own_values)
    for style_id in own_values:
        ancestor_id = style_id
        for _ in range(_MAX_STYLE_DEPTH):
            if (ancestor_id := parent_ids[ancestor_id]) not in own_values:
                break
            values[style_id] = own_values[ancestor_id] | values[style_id]
    return values


def _read_shifts(parent: Element) -> dict[str, float]:
    """Return the baseline shifts that the run or style `parent` sets, by tag. They add up."""
    return {
        get_local_name(element): parse_shift(get_attribute(element, "val"))
        for properties in parent.iterchildren("{*}rPr")
        for element in properties.iterchildren(*_SHIFT_TAGS)
    }


def _read_run_properties(parent: Element) -> dict[str, str]:
    """Return those of `vanish`, `ascii` and `hAnsi` (fonts) that `parent` sets. "" is off."""
    properties = {}
    if (toggle := parent.find("{*}rPr/{*}vanish")) is not None:
        properties["vanish"] = "on" if _is_enabled(toggle) else ""
    if (fonts := parent.find("{*}rPr/{*}rFonts")) is not None:
        for name in ("ascii", "hAnsi"):
            if font := get_attribute(fonts, f"{name}Theme") or get_attribute(fonts, name):
                properties[name] = font
    return properties


def _rewrite_part(root: Element, styles: _RunStyles) -> Element:
    """Replace the markup that anydoc drops or misplaces by ordinary runs."""
    word = f"{{{etree.QName(root).namespace}}}"
    etree.strip_elements(root, f"{word}sdtPr", f"{word}sdtEndPr", f"{word}customXmlPr", f"{word}rt")
    etree.strip_tags(root, f"{word}sdt", f"{word}sdtContent", f"{word}customXml")
    _insert_field_texts(root, word)
    for run in list(root.iter(f"{word}r")):
        _rewrite_run(run, word, styles.get_properties(run))
    for paragraph in root.iter(f"{word}p"):
        if next(paragraph.iter("{*}rStyle", *_SHIFT_TAGS), None) is not None:
            rewrite_shifted_runs(paragraph.iter(f"{word}r"), styles.get_shift)  # also in links and insertions
    for mark in list(root.iter(f"{word}pPr")):
        is_deleted = any(mark.find(f"{word}rPr/{word}{tag}") is not None for tag in ("del", "moveFrom"))
        if is_deleted or styles.get_properties(mark).get("vanish"):
            _remove_empty_paragraph(mark, word)
    for ruby in list(root.iter(f"{word}ruby")):
        _convert_to_text(ruby, word, "".join(text.text or "" for text in ruby.iter(f"{word}t")))
    for shape in list(root.iter(f"{word}txbxContent", "{*}textpath")):
        _move_shape_to_paragraph_end(shape, word)
    return root


def _remove_empty_paragraph(mark: Element, word: str) -> None:
    """Keep a deleted or hidden paragraph from taking a list number."""
    if (paragraph := mark.getparent()) is not None and paragraph.tag == f"{word}p":
        etree.strip_elements(paragraph, f"{word}moveFrom")
        if paragraph.find(f".//{word}t") is None:
            remove_element(paragraph)


def _insert_field_texts(root: Element, word: str) -> None:
    """Add the text of the fields that have no stored result. An instruction may span several runs."""
    for field in list(root.iter(f"{word}fldSimple")):
        if field.find(f".//{word}t") is None and (text := get_field_text(get_attribute(field, "instr"))):
            field.addprevious(_create_text_run(word, text))
    fragments: list[str] = []
    first_run = None
    for element in list(root.iter(f"{word}fldChar", f"{word}instrText", f"{word}t")):
        kind = get_attribute(element, "fldCharType")
        if element.tag == f"{word}instrText":
            fragments.append(element.text or "")
        elif kind == "begin":
            first_run, fragments = element.getparent(), []
        elif kind != "separate":
            if kind == "end" and first_run is not None and (text := get_field_text("".join(fragments))):
                first_run.addprevious(_create_text_run(word, text))
            first_run = None


def _rewrite_run(run: Element, word: str, properties: dict[str, str]) -> None:
    if properties.get("vanish"):
        remove_element(run)
        return
    ascii_font = properties.get("ascii", "")
    other_font = properties.get("hAnsi", ascii_font)
    for child in list(run):
        match get_local_name(child):
            case "t" if is_symbol_font(ascii_font) or is_symbol_font(other_font):
                child.text = "".join(
                    decode_symbols(code, ascii_font if code.isascii() else other_font)
                    for code in child.text or ""
                )
            case "noBreakHyphen":
                _convert_to_text(child, word, "-")
            case "sym":
                code = get_attribute(child, "char")
                is_valid = re.fullmatch(r"(?!0{0,2}[01]?.$|d[89a-f]..|fff[ef])[0-9a-f]{2,4}", code, re.I)
                character = chr(int(code, 16)) if is_valid else "\ufffd"
                _convert_to_text(child, word, decode_symbols(character, get_attribute(child, "font")))
            case "fldChar" if text := _get_form_field_text(child, word):
                run.addprevious(_create_text_run(word, text))


def _get_form_field_text(field: Element, word: str) -> str:
    """A check box or drop-down field stores its state, and no text."""
    if (box := field.find(f"{word}ffData/{word}checkBox")) is not None:
        state = box.find(f"{word}checked")
        return "☒" if _is_enabled(box.find(f"{word}default") if state is None else state) else "☐"
    entries = {str(index): entry for index, entry in enumerate(field.iter(f"{word}listEntry"))}
    default_index = get_attribute(field.find(f".//{word}default"), "val", "0")
    return get_attribute(
        entries.get(get_attribute(field.find(f".//{word}result"), "val", default_index)), "val"
    )


def _move_shape_to_paragraph_end(content: Element, word: str) -> None:
    """Keep a text box or WordArt from splitting the sentence in which it is anchored."""
    shape = content
    while (run := shape.getparent()) is not None and run.tag != f"{word}r":
        shape = run
    if (paragraph := next(shape.iterancestors(f"{word}p"), None)) is None:
        return
    if content.tag == f"{word}txbxContent":
        etree.SubElement(paragraph, f"{word}r").append(shape)
    elif word_art := content.get("string"):
        paragraph.append(_create_text_run(word, f" {word_art}"))


def _is_enabled(toggle: Element | None) -> bool:
    return toggle is not None and get_attribute(toggle, "val") not in _FALSE_VALUES


def _convert_to_text(element: Element, word: str, text: str) -> None:
    element.clear()
    element.tag, element.text = f"{word}t", text
    element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")


def _create_text_run(word: str, text: str) -> Element:
    run = etree.Element(f"{word}r")
    _convert_to_text(etree.SubElement(run, f"{word}t"), word, text)
    return run


def _iter_paragraph_texts(root: Element) -> Iterator[str]:
    etree.strip_elements(root, "{*}Fallback", "{*}pPr", "{*}del", "{*}moveFrom")
    for paragraph in root.iter("{*}p"):
        yield "".join(
            _WHITESPACE_BY_TAG.get(get_local_name(element), element.text or "")
            for element in paragraph.iter("{*}t", "{*}tab", "{*}ptab", "{*}br", "{*}cr")
            if next(element.iterancestors("{*}p")) is paragraph  # not in a nested text box
        )
