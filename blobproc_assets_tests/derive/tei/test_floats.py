import pytest
from lxml import etree

from blobproc_assets.derive.document import derive_assets_from
from blobproc_assets.models import Asset
from blobproc_assets_tests.derive.layout.table_sheet import ROWS, Sheet


def read_figures(sheet):
    (result,) = derive_assets_from(sheet.open_document(Asset.TEI))
    return etree.fromstring(result.content).findall(".//{*}figure")


def get_first_cells(figures):
    return {figure.findtext("{*}figDesc"): figure.findtext(".//{*}cell") for figure in figures}


@pytest.mark.parametrize("is_caption_above", [True, False])
def test_each_table_has_its_own_caption(is_caption_above):
    sheet = Sheet()
    for number, name in enumerate(["Ford", "Weir"], 1):
        caption = f"Table {number}. Flow at the {name}"
        if is_caption_above:
            sheet.add_text(caption)
        sheet.add_ruled_table([[name, "Depth", "Speed"], *ROWS[1:]])
        if not is_caption_above:
            sheet.add_text(caption)
        sheet.y += 15
    assert get_first_cells(read_figures(sheet)) == {"Flow at the Ford": "Ford", "Flow at the Weir": "Weir"}


def test_table_without_caption_is_a_table_figure():
    (figure,) = read_figures(Sheet().add_ruled_table())
    assert figure.get("type") == "table"
    assert [[cell.text for cell in row] for row in figure.iter("{*}row")] == ROWS


def test_caption_without_cells_has_a_table_of_one_empty_cell():
    (figure,) = read_figures(Sheet().add_text("Table 1. A table that is an image"))
    assert [cell.text for cell in figure.findall("{*}table/{*}row/{*}cell")] == [None]


def test_rows_have_spans_and_empty_cells_but_no_whitespace():
    rows = [["Station", "Flow", None], ["Ford", "", "<1"]]
    (figure,) = read_figures(Sheet().add_rows(rows, is_grid=True))
    assert etree.tostring(figure.find("{*}table"), encoding=str).partition(">")[2] == (
        '<row><cell>Station</cell><cell cols="2">Flow</cell></row>'
        "<row><cell>Ford</cell><cell/><cell>&lt;1</cell></row></table>"
    )


def test_translated_caption_and_table_notes_are_the_note_of_the_figure():
    sheet = Sheet().add_text("Tabela 1. Vazão").add_text("Table 1. Flow").add_ruled_table()
    (figure,) = read_figures(sheet.add_text("Note: depths are in meters."))
    assert figure.findtext("{*}figDesc") == "Vazão"
    assert figure.findtext("{*}note") == "Table 1. Flow Note: depths are in meters."
    assert figure.getparent().find(".//{*}p") is None


@pytest.mark.parametrize(
    ("caption", "label"),
    [
        ("Table A-3. Flow", "A-3"),
        ("Table 2.1.4: Flow", "2.1.4"),
        ("TABLE. Flow", None),
        ("Table 2b. Flow", "2b"),
    ],
)
def test_caption_label_is_separated_from_the_legend(caption, label):
    (figure,) = read_figures(Sheet().add_text(caption).add_ruled_table())
    assert figure.findtext("{*}label") == label
    assert figure.findtext("{*}figDesc") == "Flow"


def test_caption_on_the_previous_page_belongs_to_the_table():
    figures = read_figures(Sheet().add_text("Table 1. Flow").add_page().add_ruled_table())
    assert get_first_cells(figures) == {"Flow": "Station"}


def test_panels_below_one_caption_are_one_figure():
    sheet = Sheet().add_text("Table 1. Flow").add_rows(ROWS, is_grid=True).add_text("Weirs")
    (figure,) = read_figures(sheet.add_rows([["North", "2"], ["South", "3"]], is_grid=True))
    assert [len(row) for row in figure.iter("{*}row")] == [3, 3, 3, 3, 2, 2]


def test_legend_that_continues_on_the_next_page_is_one_figure():
    sheet = Sheet().add_text("Figure 1. The basin.").add_text("Figure 1 continued on next page")
    (figure,) = read_figures(sheet.add_page().add_text("Figure 1 (continued). The delta."))
    assert figure.findtext("{*}figDesc") == "The basin. The delta."
