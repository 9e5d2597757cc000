"""Adds table elements to the tables that a page builds from other elements, with CSS or ARIA roles."""

import re
from collections.abc import Sequence
from itertools import batched, takewhile

from lxml import etree

from blobproc_assets.derive.formats.css import StyleSheet

type _Element = etree._Element
type _Rows = Sequence[Sequence[_Element]]

_TABLE_ROLES = ("table", "grid", "treegrid")
_CELL_ROLES = ("cell", "gridcell", "columnheader", "rowheader")
_HEADER_CLASS = re.compile(r"\b(?:table|grid|col|column)[-_]*head(?:er|ing)?\b", re.IGNORECASE)
_REPEAT = re.compile(r"repeat\(\s*([0-9]{1,2})\s*,([^()]*)\)")
_TRACK_FUNCTION = re.compile(r"(?:minmax|fit-content|calc)\([^()]*\)")
_MAX_TEMPLATE_LENGTH = 500
_LINE_NAMES = re.compile(r"\[[^\[\]]*\]")


def tag_styled_tables(root: _Element, style_sheet: StyleSheet) -> None:
    """Wrap the cells in new elements, since the selectors of `style_sheet` must still match the old ones."""
    for element in list(root.iterdescendants("div", "section")):
        if len(element) and len(rows := _find_rows(element, style_sheet)) > 1:
            _wrap_elements([element], "table")
            for cells in rows:
                _wrap_elements(
                    [_wrap_elements([cell], "th" if _is_header(cell) else "td") for cell in cells], "tr"
                )


def _find_rows(element: _Element, style_sheet: StyleSheet) -> _Rows:
    """Return the cells of each row, or nothing if `element` is no table."""
    if element.get("role") in _TABLE_ROLES:
        rows = element.findall("*[@role='row']") + element.findall("*/*[@role='row']")
        return [
            list(row) for row in rows if len(row) and all(cell.get("role") in _CELL_ROLES for cell in row)
        ]
    style = style_sheet.get_style(element)
    if style.get("display") == "table":
        is_table = all(style_sheet.get_style(row).get("display") == "table-row" for row in element)
        return [list(row) for row in element if len(row)] if is_table else []
    # The header cells identify a grid whose style sheet is external.
    column_count = len(list(takewhile(_is_header, element)))
    if not column_count and style.get("display") == "grid" and not any(map(_has_blocks, element)):
        column_count = _count_tracks(style.get("grid-template-columns", ""))
    is_grid = column_count > 1 and not len(element) % column_count
    return list(batched(element, column_count)) if is_grid else []


def _is_header(cell: _Element) -> bool:
    return cell.get("role") == "columnheader" or bool(_HEADER_CLASS.search(cell.get("class", "")))


def _has_blocks(cell: _Element) -> bool:
    """The items of a grid that lays out a page, such as cards, consist of blocks."""
    return (
        cell.tag not in ("div", "span")
        or next(cell.iterdescendants("div", "p", "ul", "h2", "h3", "img"), None) is not None
    )


def _count_tracks(template: str) -> int:
    """Return 0 if the count depends on the width of the window or on a variable."""
    if len(template) > _MAX_TEMPLATE_LENGTH:  # one rule can apply to any number of elements
        return 0
    template = _TRACK_FUNCTION.sub("auto", _LINE_NAMES.sub(" ", template))
    template = _REPEAT.sub(lambda match: f" {match[2]} " * int(match[1]), template)
    return 0 if "(" in template else len(template.split())


def _wrap_elements(elements: Sequence[_Element], tag: str) -> _Element:
    """Move the consecutive `elements` into a new element at their position."""
    wrapper = etree.Element(tag)
    elements[0].addprevious(wrapper)
    wrapper.extend(elements)
    wrapper.tail, elements[-1].tail = elements[-1].tail, None
    return wrapper
