"""Rewrites the charts of a document or presentation, so that anydoc gives their data as a table.

anydoc prints stored values, such as 45000 for a date, ignores gaps in a series, and needs categories.
"""

from collections import defaultdict

from lxml import etree

from blobproc_assets.derive.content import DocumentError
from blobproc_assets.derive.formats.office.number_formats import NumberFormatter
from blobproc_assets.derive.formats.office.package import (
    TRUE_VALUES,
    Element,
    Package,
    remove_element,
    serialize_xml,
)
from blobproc_assets.derive.formats.office.sheets import TextBudget
from blobproc_assets.models import Status

type _Points = dict[int, str]
"""Texts by point index."""

_FIRST_CUSTOM_FORMAT_ID = 164
_MAX_CELLS_PER_POINT = 100
_CATEGORY_PATH, _VALUE_PATH = ("cat", "strRef", "strCache"), ("val", "numRef", "numCache")
_CATEGORY_TAGS, _VALUE_TAGS = ("{*}cat", "{*}xVal"), ("{*}val", "{*}yVal", "{*}bubbleSize")


def rewrite_charts(package: Package) -> dict[str, bytes]:
    replacements, budget = {}, TextBudget(len(package.data))
    for name in package.find_parts(r"(word|ppt)/charts/chart[^/]*\.xml"):
        for root in package.parse_optional_parts([name]):
            _format_values(root, budget)
            _align_series(root)
            replacements[name] = serialize_xml(root)
    return replacements


def _format_values(root: Element, budget: TextBudget) -> None:
    codes = {
        value: point.get("formatCode") or cache.findtext("{*}formatCode") or "General"
        for cache in root.iter("{*}numCache", "{*}numLit")
        for point in cache.iter("{*}pt")
        for value in point.iter("{*}v")
    }
    ids = {code: str(index) for index, code in enumerate(set(codes.values()), _FIRST_CUSTOM_FORMAT_ID)}
    is_1904 = any(toggle.get("val", "1") in TRUE_VALUES for toggle in root.iterfind("{*}date1904"))
    formatter = NumberFormatter(ids, {format_id: code for code, format_id in ids.items()}, is_1904, budget)
    texts: dict[int, str] = {}
    for index, (value, code) in enumerate(codes.items()):
        formatter.set_cell(texts, index, value.text or "", code)
    formatter.flush()
    for index, value in enumerate(codes):
        value.text = texts[index]


def _align_series(root: Element) -> None:
    """Replace the series by one for each column of the table, all with the same points."""
    old_series = list(root.iterfind("*/*/*/{*}ser"))
    categories: _Points = {}
    columns: list[tuple[Element | None, _Points]] = []  # the name and the values
    for series in old_series:
        own_categories = _read_points(next(series.iterchildren(*_CATEGORY_TAGS), None))
        categories = categories or own_categories
        if own_categories and own_categories != categories:  # as in a scatter chart
            columns.append((None, own_categories))
        name = series.find("{*}tx")
        for values in series.iterchildren(*_VALUE_TAGS):
            columns.append((name, _read_points(values)))
            name = None  # the sizes of bubbles are a second column
    indexes = sorted(set(categories).union(*(points for _, points in columns)))
    _check_table_size(
        len(indexes) * len(columns), len(categories) + sum(len(points) for _, points in columns)
    )
    categories = categories or {index: str(index + 1) for index in indexes}
    for column_index, (name, points) in enumerate(columns):
        old_series[0].addprevious(series := etree.Element(old_series[0].tag))
        if name is not None:
            series.append(name)
        if not column_index:  # anydoc reads only the categories of the first series
            _append_points(series, _CATEGORY_PATH, [categories.get(index, "") for index in indexes])
        _append_points(series, _VALUE_PATH, [points.get(index, "") for index in indexes])
    for series in old_series:
        remove_element(series)


def _check_table_size(cell_count: int, point_count: int) -> None:
    if cell_count > _MAX_CELLS_PER_POINT * point_count:
        raise DocumentError(
            Status.TOO_LARGE,
            f"the {point_count} points of a chart span {cell_count} cells; "
            f"the limit is {_MAX_CELLS_PER_POINT} cells for each point",
        )


def _read_points(source: Element | None) -> _Points:
    """The levels of a category are stored from the innermost, and are joined from the outermost."""
    levels: dict[int, list[str]] = defaultdict(list)
    for point in source.iter("{*}pt") if source is not None else ():
        if (index := point.get("idx", "")).isdecimal():
            levels[int(index)].append(point.findtext("{*}v", ""))
    return {index: " ".join(reversed(texts)).strip() for index, texts in levels.items()}


def _append_points(series: Element, path: tuple[str, ...], texts: list[str]) -> None:
    namespace, parent = f"{{{etree.QName(series).namespace}}}", series
    for tag in path:
        parent = etree.SubElement(parent, namespace + tag)
    for index, text in enumerate(texts):
        point = etree.SubElement(parent, f"{namespace}pt", idx=str(index))
        etree.SubElement(point, f"{namespace}v").text = text
