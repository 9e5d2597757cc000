"""Plain-text formatting of counts, sizes and tables."""

from collections.abc import Iterable, Mapping, Sequence


def format_table(rows: Iterable[Sequence[object]], indent: str = "") -> list[str]:
    """Return one line per row, with the columns left-aligned."""
    cells = [["" if cell is None else " ".join(str(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def format_counts(counts: Mapping[str, int]) -> str:
    """Return text such as "3 success, 1 timeout", with the largest count first."""
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items(), key=lambda item: -item[1]))


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:  # `.3g` formats anything larger as 1e+03
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"
