"""Restores lines that are painted font by font.

LibreOffice paints the glyphs of the selected font first, and leaves gaps for those that it lacks. It then
fills the gaps from each fallback font. MuPDF keeps that order, and starts a new line at each jump.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from blobproc_assets.derive.pdf.bidi import may_contain_rtl
from blobproc_assets.derive.pdf.editor import Glyph, GlyphRange, PageEditor
from blobproc_assets.derive.pdf.line_merging import extend_box, group_adjacent_lines
from blobproc_assets.derive.pdf.structs import LineStruct

# Nearly every text font has the Latin letters and the general punctuation.
_RARE_CHARACTER = re.compile(r"[^\x00-\xff\u2000-\u2030]")
_MAX_GAP_EM = 0.8  # MuPDF starts a new line at a wider gap.
_WORD_GAP_EM = 0.3  # These producers paint their spaces, so a narrower gap is justification.


def merge_fallback_glyphs(editor: PageEditor) -> None:
    if not _RARE_CHARACTER.search(editor.non_ascii):
        return
    lines = editor.list_lines()[::-1]
    spans = {id(line): (start, end) for start, end, line in lines}
    merged_offsets = []
    for row in _iter_rows([line for _, _, line in lines]):
        text = editor.text[spans[id(row[0])][0] : spans[id(row[-1])][1]]
        if not _RARE_CHARACTER.search(text) or may_contain_rtl(text):
            continue
        for group in group_adjacent_lines(row, _MAX_GAP_EM):
            if _merge_fragments(editor, [editor.read_glyphs(*spans[id(line)], line) for line in group]):
                merged_offsets += [spans[id(line)][0] for line in group[1:]]
    if merged_offsets:
        editor.remove_lines(merged_offsets)
    editor.refresh()


def _iter_rows(lines: Sequence[LineStruct]) -> Iterator[list[LineStruct]]:
    """Yield the groups of consecutive horizontal lines that are at the same height."""
    row: list[LineStruct] = []
    for line in lines:
        if row and not row[0].y0 < (line.y0 + line.y1) / 2 < row[0].y1:
            yield row
            row = []
        if line.first_char and line.direction_x > 0.99:
            row.append(line)
    if row:
        yield row


def _merge_fragments(editor: PageEditor, fragments: Sequence[GlyphRange]) -> bool:
    """Put all glyphs in the first fragment, if some were painted into gaps. Return whether they were."""
    painted_clusters = [cluster for fragment in fragments for cluster in _split_clusters(fragment.glyphs)]
    clusters = sorted(painted_clusters, key=lambda cluster: cluster[0].left)
    bases = [cluster[0] for cluster in clusters]
    if (
        clusters == painted_clusters
        or not all(fragment.glyphs for fragment in fragments)
        or len({base.struct.font for base in bases}) == 1
        or any(_is_stacked(*pair) for pair in pairwise(bases))
    ):
        return False
    glyphs: list[Glyph] = []
    right_edge = bases[0].right
    for base, cluster in zip(bases, clusters, strict=True):
        if base.left - right_edge >= _WORD_GAP_EM * base.size and " " not in (
            base.character,
            glyphs[-1].character,
        ):
            glyphs.append(editor.create_glyph(" ", base))
        glyphs += [editor.create_glyph(glyph.character, glyph) for glyph in cluster]
        right_edge = base.right
    editor.replace_glyphs(fragments[0], glyphs)
    for fragment in fragments[1:]:
        extend_box(fragments[0].line, fragment.line)
    return True


def _split_clusters(glyphs: Sequence[Glyph]) -> list[list[Glyph]]:
    """Group each glyph with the zero-width ones that follow it. Omit the inferred spaces."""
    clusters: list[list[Glyph]] = []
    for glyph in glyphs:
        if clusters and glyph.right == glyph.left:
            clusters[-1].append(glyph)
        elif not glyph.is_synthetic:
            clusters.append([glyph])
    return clusters


def _is_stacked(left: Glyph, right: Glyph) -> bool:
    return left.right - right.left > min(left.right - left.left, right.right - right.left) / 2
