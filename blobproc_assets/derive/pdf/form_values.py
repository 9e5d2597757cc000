"""Moves the values of form fields next to their labels. MuPDF extracts them after the page's content."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from pymupdf import mupdf

from blobproc_assets.derive.pdf.geometry import Box, TextLine, get_lines
from blobproc_assets.derive.pdf.structs import iter_lines
from blobproc_assets.derive.pdf.text_output import print_to_string

_TOGGLE_TYPES = (mupdf.PDF_WIDGET_TYPE_CHECKBOX, mupdf.PDF_WIDGET_TYPE_RADIOBUTTON)
_MAX_TOGGLE_GAP_PT = 30
_MAX_CAPTION_GAP_PT = 10
_CHECK_MARK = "☒"


class _Widget(NamedTuple):
    box: Box
    is_toggle: bool


class _Value(NamedTuple):
    widget: _Widget
    line_indexes: list[int]
    label_index: int


def insert_form_values(page: mupdf.PdfPage, stext: mupdf.FzStextPage, text: str) -> str | None:
    """Return `text` with each field value in the line of its label, or None if `page` has no values."""
    if not page.m_internal.widgets:
        return None
    lines = get_lines(stext, text)
    values = list(_iter_values(page, lines))
    if not values:
        return None
    insertions: dict[int, list[tuple[int, str]]] = defaultdict(list)
    previous_box = None
    for widget, value_indexes, label_index in values:
        label = lines[label_index]
        value = (
            _CHECK_MARK
            if widget.is_toggle
            else " ".join(lines[index].text.strip() for index in value_indexes)
        )
        is_row_start = not (previous_box and _is_same_row(previous_box, widget.box))
        if is_row_start and widget.box.top - label.box.bottom >= _MAX_CAPTION_GAP_PT:
            value = f"\n{value}"  # The field has no label, and only follows this line.
        previous_box = widget.box
        insertions[label_index].append((_find_insertion_offset(stext, label_index, label, widget.box), value))

    label_count = min(value.line_indexes[0] for value in values)
    output, line_indexes = [], iter(range(label_count))
    for raw_line in text.split("\n"):
        if not raw_line:
            output.append("")
        elif (line_index := next(line_indexes, None)) is None:
            break
        else:
            output.append(_insert_values(raw_line, insertions[line_index]))
    return "\n".join(output).rstrip("\n") + "\n\n"


def find_value_labels(page: mupdf.PdfPage, stext: mupdf.FzStextPage | None) -> dict[int, int]:
    """Map the index of each line of a field value to that of its label, in reading order of the fields."""
    if not (stext and page.m_internal.widgets):
        return {}
    lines = get_lines(stext, print_to_string(mupdf.ll_fz_print_stext_page_as_text, stext))
    return {index: value.label_index for value in _iter_values(page, lines) for index in value.line_indexes}


def _iter_values(page: mupdf.PdfPage, lines: Sequence[TextLine]) -> Iterator[_Value]:
    """Yield the field values among `lines`, row by row."""
    label_count = len(lines) - _count_value_lines(page, lines)
    labels = {index: line for index, line in enumerate(lines[:label_count]) if line.text.strip()}
    if label_count == len(lines) or not labels:
        return
    widgets = list(_iter_widgets(page))
    line_indexes: dict[_Widget, list[int]] = defaultdict(list)
    widget = widgets[0]
    for index in range(
        label_count, len(lines)
    ):  # A line that overflows its field belongs to the previous one.
        widget = max([widget, *widgets], key=lambda candidate: (candidate.box & lines[index].box).area)
        line_indexes[widget].append(index)
    previous: tuple[Box, int] | None = None
    for widget in _sort_by_row(list(line_indexes)):
        previous = widget.box, _find_label(widget, labels, widgets, previous)
        yield _Value(widget, line_indexes[widget], previous[1])


def _iter_widgets(page: mupdf.PdfPage) -> Iterator[_Widget]:
    widget = mupdf.pdf_first_widget(page)
    while widget.m_internal:
        is_toggle = mupdf.pdf_widget_type(widget) in _TOGGLE_TYPES
        yield _Widget(Box.from_rect(mupdf.pdf_bound_widget(widget)), is_toggle)
        widget = mupdf.pdf_next_widget(widget)


def _count_value_lines(page: mupdf.PdfPage, lines: Sequence[TextLine]) -> int:
    """Return how many of the last `lines` are drawn by the widgets of `page`."""
    stext = mupdf.FzStextPage(mupdf.pdf_bound_page(page, mupdf.FZ_CROP_BOX))
    device = mupdf.fz_new_stext_device(stext, mupdf.FzStextOptions())
    try:
        mupdf.pdf_run_page_widgets(page, device, mupdf.FzMatrix(), mupdf.FzCookie())
    finally:
        mupdf.fz_close_device(device)
    value_lines = get_lines(stext, print_to_string(mupdf.ll_fz_print_stext_page_as_text, stext))
    origins = {(round(line.box.left), round(line.box.top)) for line in value_lines}
    count = 0
    for line in reversed(lines):
        if count == len(value_lines) or (round(line.box.left), round(line.box.top)) not in origins:
            break
        count += 1
    return count


def _sort_by_row(widgets: Sequence[_Widget]) -> list[_Widget]:
    rows: list[list[_Widget]] = []
    for widget in sorted(widgets, key=lambda widget: widget.box.top):
        if not (rows and _is_same_row(rows[-1][0].box, widget.box)):
            rows.append([])
        rows[-1].append(widget)
    return [widget for row in rows for widget in sorted(row)]


def _is_same_row(first: Box, second: Box) -> bool:
    return (first & second).height > min(first.height, second.height) / 2


def _find_label(
    widget: _Widget, labels: dict[int, TextLine], widgets: Sequence[_Widget], previous: tuple[Box, int] | None
) -> int:
    """Return the key in `labels` of the line that labels `widget`.

    `previous` is the box and the label of the preceding value, which the cells of a table row share.
    """
    box = widget.box
    row = {index: line.box for index, line in labels.items() if _is_same_row(line.box, box)}
    if widget.is_toggle:
        gaps = {index: other.left - box.right for index, other in row.items() if other.right > box.right}
        if gaps and gaps[index := min(gaps, key=lambda index: abs(gaps[index]))] < _MAX_TOGGLE_GAP_PT:
            return index
    left = max(
        (index for index in row if row[index].left < box.left and labels[index].text.strip("_.… ")),
        key=lambda index: (round(row[index].right), -row[index].top),
        default=None,
    )
    if left is not None and not any(
        row[left].right <= other.box.right <= box.left + 1 and _is_same_row(other.box, box)
        for other in widgets
    ):
        return left
    gaps = {
        index: box.top - line.box.bottom
        for index, line in labels.items()
        if line.box.top < box.top + line.box.height and (line.box & box).width > 0
    }
    above = min(gaps, key=gaps.__getitem__, default=None)
    if above is not None and gaps[above] < _MAX_CAPTION_GAP_PT and (left is None or len(row) > 1):
        return above
    if previous and _is_same_row(previous[0], box):
        return previous[1]
    return next(index for index in (left, above, min(labels)) if index is not None)


def _find_insertion_offset(stext: mupdf.FzStextPage, line_index: int, label: TextLine, box: Box) -> int:
    """Return the offset in `label` for a value in `box`. One line may label several fields."""
    if not _is_same_row(label.box, box) or label.box.right <= box.left + 1:
        return len(label.text)
    chars = next(islice(iter_lines(stext), line_index, None)).iter_chars()
    offset = len(list(takewhile(lambda char: char.x < box.left - 1, chars)))
    while 0 < offset < len(label.text) and label.text[offset - 1 : offset + 1].isalnum():
        offset += 1
    return offset


def _insert_values(text: str, insertions: Sequence[tuple[int, str]]) -> str:
    """Insert each (offset, value) into `text`, replacing the underscores that the value is printed on."""
    parts, position = [], 0
    for offset, value in sorted(insertions, key=lambda insertion: insertion[0]):
        parts += [text[position:offset].strip("_ "), value]
        position = offset
    parts.append(text[position:].strip("_ "))
    return " ".join(filter(None, parts)).replace(" \n", "\n") if insertions else text
