"""The struct views must match the layout in the installed MuPDF."""

from ctypes import addressof

import pytest

from blobproc_assets.derive.pdf import structs
from blobproc_assets.derive.pdf.editor import PageEditor
from blobproc_assets.derive.pdf.file import PdfFile
from blobproc_assets.derive.pdf.geometry import Box
from blobproc_assets_tests.support.pdf_builder import PROSE, build_raw_pdf, format_lines


@pytest.fixture
def editor():
    pdf = PdfFile(
        build_raw_pdf(
            format_lines(PROSE[:3]) + format_lines(PROSE[3:4], y=500) + format_lines(PROSE[4:], y=300)
        )
    )
    return PageEditor(*pdf.load_page(0).extract())


def test_struct_views_match_the_binding(editor):
    assert structs.view_page(editor.stext).last_block == int(editor.stext.m_internal.last_block.this)
    for block_view, block in zip(structs.iter_blocks(editor.stext), editor.stext, strict=True):
        assert Box.from_rect(block_view) == Box.from_rect(block.m_internal.bbox)
        for line_view, line in zip(block_view.iter_lines(), block, strict=True):
            assert Box.from_rect(line_view) == Box.from_rect(line.m_internal.bbox)
            assert line_view.direction_x == line.m_internal.dir.x
            assert line_view.last_char == int(line.m_internal.last_char.this)
            for char_view, char in zip(line_view.iter_chars(), line, strict=True):
                font_view = structs.FontStruct.from_address(char_view.font)
                assert char_view.code_point == char.m_internal.c
                assert char_view.flags == char.m_internal.flags
                assert char_view.y == char.m_internal.origin.y
                assert char_view.right_x == char.m_internal.quad.lr.x
                assert char_view.size == char.m_internal.size
                assert font_view.refs == char.m_internal.font.refs
                assert font_view.name.decode() == char.m_internal.font.name
        assert block_view.last_line == addressof(line_view)


def test_line_metrics_match_the_binding(editor):
    lines = [line.m_internal for block in editor.stext for line in block]
    assert structs.measure_lines(editor.stext) == [
        (line.bbox.x1 - line.bbox.x0, line.bbox.y1 - line.bbox.y0, line.first_char.font.name)
        for line in lines
    ]


@pytest.mark.parametrize("indexes", [[0], [1], [2], [3], [4, 5], range(6)], ids=str)
def test_removed_lines_leave_text_of_other_lines(editor, indexes):
    editor.remove_lines([editor.text.index(PROSE[index]) for index in indexes])
    expected = [line for index, line in enumerate(PROSE) if index not in indexes]
    assert list(filter(None, editor.text.split("\n"))) == expected


def test_edits_keep_one_font_reference_per_character(editor):
    word = editor.read_glyphs(0, 3)
    font = structs.FontStruct.from_address(word.glyphs[0].struct.font)
    other_reference_count = font.refs - len(editor.text.replace("\n", ""))
    editor.replace_glyphs(word, [editor.create_glyph("A", word.glyphs[0])])
    editor.refresh()
    editor.remove_lines([editor.text.index(PROSE[1])])
    assert editor.text.startswith("A keeper")
    assert font.refs == other_reference_count + len(editor.text.replace("\n", ""))
