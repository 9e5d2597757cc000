"""Numbers the paragraphs of a text box as PowerPoint does."""

from blobproc_assets.derive.formats.office.list_numbers import format_number

type Numbering = tuple[str, int]
"""The style of a label, written as the label of item one, such as `(a)`, and the first number."""


class ListCounter:
    """A list continues across deeper levels, and restarts after a paragraph with another numbering."""

    def __init__(self) -> None:
        self._counts: dict[int, tuple[Numbering | None, int]] = {}

    def take_label(self, level: int, numbering: Numbering | None) -> str:
        """Return the next paragraph's label and a space, or "" if `numbering` is None."""
        previous_numbering, count = self._counts.get(level, (None, 0))
        count = count if numbering == previous_numbering else 0
        self._counts = {key: value for key, value in self._counts.items() if key < level}
        self._counts[level] = (numbering, count + 1)
        if numbering is None:
            return ""
        label, first_number = numbering
        style, number = label.strip("().．-"), first_number + count
        return label.replace(style, format_number(number, style) or str(number)) + " "
