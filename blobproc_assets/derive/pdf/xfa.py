"""Extracts the text of a dynamic XFA form, whose PDF page is only a placeholder.

The form's template has the static text and the field captions, and its datasets have the field values.
Scripts are not run.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator

from lxml import etree
from lxml.etree import _Element as Element
from pymupdf import mupdf

from blobproc_assets.derive.pdf.file import PdfFile
from blobproc_assets.derive.pdf.page import PageText
from blobproc_assets.derive.text_normalization import normalize_line, normalize_text

_CONTAINER_TAGS = frozenset({"subform", "subformSet", "area", "pageSet", "pageArea", "exclGroup"})
_NON_TEXT_WIDGETS = frozenset({"button", "imageEdit", "passwordEdit", "signature"})
_HIDDEN_PRESENCES = frozenset({"hidden", "invisible", "inactive"})
_MEASUREMENT = re.compile(r"(-?\d*\.?\d+)\s*([a-z]*)")
_POINTS_PER_UNIT = {"pt": 1.0, "mm": 72 / 25.4, "cm": 72 / 2.54, "in": 72.0, "": 72.0}
_ROW_HEIGHT_PT = 6
_LAYOUT_WIDTH_PT, _LAYOUT_FONT_SIZE_PT = 595, 10


def add_xfa_content(pdf: PdfFile, first_page: PageText) -> PageText:
    """Return `first_page` with the text of the XFA form, or marked as damaged if the form is unreadable."""
    if not (text := _extract_form_text(pdf)):
        return first_page._replace(is_damaged=True)
    if pdf.page_count > 1 or not pdf.get_catalog_object("NeedsRendering").pdf_to_bool():
        # The pages may be a rendering of the form, so keep them and add only the missing lines.
        page_texts = (pdf.load_page(index).extract()[1] for index in range(pdf.page_count))
        visible_text = normalize_line(" ".join(page_texts))
        missing_lines = [line for line in text.split("\n") if line not in visible_text]
        return first_page._replace(text="\n".join([first_page.text, *missing_lines]))
    return PageText(text, _lay_out_text(text))


def _lay_out_text(text: str) -> mupdf.FzStextPage:
    """Return `text` as one page of structured text, for the TEI and the title."""
    buffer = mupdf.fz_new_buffer_from_copied_data(text.replace("\n", "\n\n").encode())
    document = mupdf.fz_open_document_with_buffer("txt", buffer)
    max_line_count = len(text) // 20 + 2 * text.count("\n") + 20
    height = 1.5 * _LAYOUT_FONT_SIZE_PT * max_line_count
    mupdf.fz_layout_document(document, _LAYOUT_WIDTH_PT, height, _LAYOUT_FONT_SIZE_PT)
    return mupdf.FzStextPage(mupdf.fz_load_page(document, 0), mupdf.FzStextOptions())


def _extract_form_text(pdf: PdfFile) -> str:
    """Return the text of the XFA form in `pdf`, one field per line, or "" if its XML is unreadable."""
    packets = pdf.get_catalog_object("AcroForm/XFA")
    parts = [packets.pdf_array_get(index) for index in range(packets.pdf_array_len())] or [packets]
    xml = b"".join(mupdf.fz_buffer_extract(part.pdf_load_stream()) for part in parts if part.pdf_is_stream())
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=True)
    try:
        root = etree.fromstring(xml.strip(), parser)
    except etree.XMLSyntaxError:
        return ""
    for element in root.iter("{*}*"):
        element.tag = element.tag.rpartition("}")[2]
    form, record = root.find("template/subform"), root.find("datasets/data/*")
    if form is None:
        return ""
    renderer = _FormRenderer(etree.Element("data") if record is None else record)
    return normalize_text("\n".join(renderer.render_form(form)))


class _FormRenderer:
    """Binds template elements to the nodes of the data `record`, and renders them as lines of text."""

    def __init__(self, record: Element) -> None:
        self._record = record
        self._bound_nodes: set[Element] = set()
        self._unbound_children: dict[tuple[Element | None, str], deque[Element]] = defaultdict(deque)
        for node in record.iterdescendants("*"):
            self._unbound_children[node.getparent(), node.tag].append(node)

    def render_form(self, form: Element) -> Iterator[str]:
        yield from self._render_children(form, self._record)
        # Scripts and complex references bind values too, so the remaining values are kept.
        for node in self._record.iterdescendants("*"):
            is_value = not len(node) and node.text and not node.get("contentType", "").startswith("image/")
            is_bound = node in self._bound_nodes or not self._bound_nodes.isdisjoint(node.iterancestors())
            if is_value and not is_bound and (value := _get_text(node)):
                yield f"{node.tag}: {value}"

    def _render_children(self, container: Element, scope: Element) -> Iterator[str]:
        children = [child for child in container if child.tag in _CONTAINER_TAGS | {"draw", "field"}]
        if container.get("layout", "position") == "position":
            children.sort(key=_get_position)
        for child in children:
            value_count = len(self._bound_nodes)
            lines = list(filter(None, self._render_element(child, scope)))
            # A hidden section that has values was made visible by a script when the form was filled.
            has_values = child.tag != "field" and len(self._bound_nodes) > value_count
            if child.get("presence") not in _HIDDEN_PRESENCES or has_values:
                yield from lines

    def _render_element(self, element: Element, scope: Element) -> Iterator[str]:
        if element.tag == "draw":
            yield _get_text(element.find("value"))
        elif element.tag == "field":
            yield _format_field(element, self._bind_value(element, scope))
        elif element.tag == "exclGroup":
            value = self._bind_value(element, scope)
            yield _get_text(element.find("caption/value"))
            yield from (_format_field(option, value) for option in element.iterfind("field"))
        elif element.tag == "subform":
            is_repeatable = element.find("occur[@max]") is not None
            instance = self._bind_node(element, scope)
            yield from self._render_subform(element, scope if instance is None else instance)
            while is_repeatable and (instance := self._bind_node(element, scope)) is not None:
                yield from self._render_subform(element, instance)
        else:
            yield from self._render_children(element, scope)

    def _render_subform(self, subform: Element, scope: Element) -> Iterator[str]:
        lines = self._render_children(subform, scope)
        yield from [" ".join(lines)] if subform.get("layout") == "row" else lines

    def _bind_value(self, field: Element, scope: Element) -> str:
        node = self._bind_node(field, scope)
        if node is None:
            return _get_text(field.find("value"))
        if value := _get_text(node):
            self._bound_nodes.add(node)
        return value

    def _bind_node(self, element: Element, scope: Element) -> Element | None:
        """Return the next unbound data node for `element`, searching `scope` and then its ancestors."""
        bind = element.find("bind")
        match = "once" if bind is None else bind.get("match", "once")
        if match == "none":
            return None
        reference = (
            bind.get("ref", "") if bind is not None and match == "dataRef" else element.get("name", "")
        )
        *path, name = re.sub(r"\[[^\]]*\]", "", reference).split(".")
        if path[:1] in (["$record"], ["$data"]):
            scope, path = self._record, path[1 if path[0] == "$record" else 2 :]
        for step in path:
            scope = next((child for child in scope if child.tag == step), scope)
        for parent in (scope, *scope.iterancestors()):
            if nodes := self._unbound_children.get((parent, name)):
                return nodes[0] if match == "global" and element.tag == "field" else nodes.popleft()
        return None


def _format_field(field: Element, value: str) -> str:
    """Return the caption of `field` and its displayed `value`."""
    widgets = {widget.tag for widget in field.iterfind("ui/*")}
    if widgets & _NON_TEXT_WIDGETS:
        return ""
    caption = _get_text(field.find("caption/value"))
    item_lists = [[_get_text(item) for item in items] for items in field.iterfind("items")]
    if "checkButton" in widgets:
        checked_value = item_lists[0][0] if item_lists and item_lists[0] else "1"
        return f"{'☒' if value == checked_value else '☐'} {caption}".strip()
    if len(item_lists) == 2:  # A choice list has the saved values and the displayed labels.
        labels, values = item_lists[::-1] if field.find("items[1][@save='1']") is not None else item_lists
        value = dict(zip(values, labels, strict=False)).get(value, value)
    return f"{caption} {value}".strip()


def _get_text(element: Element | None) -> str:
    """Return the plain or rich text in `element` as one line, without embedded images."""
    if element is None or element.find("image") is not None:
        return ""
    for block in element.iter("p", "br", "li", "value"):
        block.tail = f" {block.tail or ''}"
    return normalize_line(etree.tostring(element, method="text", encoding="unicode", with_tail=False))


def _get_position(element: Element) -> tuple[int, float]:
    """Return the row and the x coordinate of `element`, as a reading order sort key."""
    return round(_parse_measurement(element.get("y", "")) / _ROW_HEIGHT_PT), _parse_measurement(
        element.get("x", "")
    )


def _parse_measurement(text: str) -> float:
    match = _MEASUREMENT.match(text)
    return float(match[1]) * _POINTS_PER_UNIT.get(match[2], 1.0) if match else 0.0
