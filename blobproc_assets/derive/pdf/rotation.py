"""Turns sideways text upright."""

from dataclasses import dataclass

from blobproc_assets.derive.pdf.geometry import Box
from blobproc_assets.derive.pdf.structs import LineStruct


@dataclass(frozen=True, slots=True)
class QuarterTurn:
    """Turns a page of `width` and `height`, then moves it down by `offset`."""

    is_clockwise: bool
    width: float
    height: float
    offset: float

    def turn_point(self, x: float, y: float) -> tuple[float, float]:
        return (self.height - y, x + self.offset) if self.is_clockwise else (y, self.width - x + self.offset)

    def turn_box(self, left: float, top: float, right: float, bottom: float) -> Box:
        (x0, y0), (x1, y1) = self.turn_point(left, top), self.turn_point(right, bottom)
        return Box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))

    def turn_line(self, line: LineStruct) -> None:
        """Make `line` horizontal, in place."""
        line.x0, line.y0, line.x1, line.y1 = self.turn_box(line.x0, line.y0, line.x1, line.y1)
        line.direction_x, line.direction_y = 1, 0
        for char in line.iter_chars():
            char.x, char.y = self.turn_point(char.x, char.y)
            char.left_x, char.left_y = self.turn_point(char.left_x, char.left_y)
            char.right_x, char.right_y = self.turn_point(char.right_x, char.right_y)
