"""The structure that each format keeps in Markdown."""

import pytest

from blobproc_assets.models import MAIL_TYPE, Asset
from blobproc_assets_tests.support import binary_office_builder as binary
from blobproc_assets_tests.support import office_builder as office
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.pdf_builder import derive_all, extract_text

PROSE = "The harbour board met in spring, and set the fees for the coming year. " * 4 + "All agreed."
MENU = '<a href="/">Home</a> <a href="/news">News</a> <a href="/about">About us</a>'
ARTICLE = f"<h1>Fees</h1><p>{PROSE}</p>"
PIPE_TABLE = "| Port | Depth |\n| --- | --- |\n| Ayr | 4 |\n"
SPANNED_TABLE = '<table>\n<tr><th colspan="2">Depth</th></tr>\n<tr><td>Low</td><td>High</td></tr>\n</table>\n'
SPANNED_MARKUP = "<table><tr><td colspan=2>Depth<tr><td>Low<td>High</table>"


def derive_markdown(data, declared_type=""):
    data = data.encode() if isinstance(data, str) else data
    return derive_all(data, [Asset.MARKDOWN], declared_type=declared_type)[Asset.MARKDOWN].content.decode()


def format_word_cell(text, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{office.format_paragraph(text)}</w:tc>"


def format_sheet_cell(reference, text):
    return f'<c r="{reference}" t="inlineStr"><is><t>{text}</t></is></c>'


def format_odf_cell(text, attributes=""):
    return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"


WORD_TABLE = (
    f"<w:tbl><w:tr>{format_word_cell('Depth', '<w:gridSpan w:val="2"/>')}</w:tr>"
    f"<w:tr>{format_word_cell('Low')}{format_word_cell('High')}</w:tr></w:tbl>"
)
ODF_TABLE = (
    f"<table:table><table:table-row>{format_odf_cell('Depth', 'table:number-columns-spanned="2"')}"
    "<table:covered-table-cell/></table:table-row>"
    f"<table:table-row>{format_odf_cell('Low')}{format_odf_cell('High')}</table:table-row></table:table>"
)
SHEET_ROWS = (  # with empty rows and columns inside the merged range
    f'<row r="2">{format_sheet_cell("B2", "Depth")}</row>'
    f'<row r="5">{format_sheet_cell("B5", "Low")}{format_sheet_cell("D5", "High")}</row>'
)
XLS_RECORDS = b"".join(
    binary.format_xls_label(*cell) for cell in ((0, 0, "Depth"), (1, 0, "Low"), (1, 1, "High"))
) + binary.format_xls_record(0xE5, bytes([1, 0, 0, 0, 0, 0, 0, 0, 1, 0]))


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(office.build_docx(WORD_TABLE), id="docx"),
        pytest.param(office.build_odf("odt", ODF_TABLE), id="odt"),
        pytest.param(office.build_odf("ods", ODF_TABLE), id="ods"),
        pytest.param(
            office.build_xlsx(SHEET_ROWS, after_rows='<mergeCells><mergeCell ref="B2:D3"/></mergeCells>'),
            id="xlsx",
        ),
        pytest.param(binary.build_xls(XLS_RECORDS), id="xls"),
        pytest.param(office.build_epub(SPANNED_MARKUP), id="epub"),
    ],
)
def test_merged_cell_keeps_its_span(data):
    assert derive_markdown(data) == SPANNED_TABLE


def test_footnote_is_numbered_in_markdown_but_not_in_text():
    body = f'<w:p>{office.format_run("Fees")}<w:r><w:footnoteReference w:id="2"/></w:r></w:p>'
    note = f'<w:footnote w:id="2">{office.format_paragraph("In pounds")}</w:footnote>'
    parts = {"word/footnotes.xml": office.format_part("w:footnotes", note)}
    data = office.build_docx(body, parts, [("footnotes", "footnotes.xml")])
    assert derive_markdown(data) == "Fees[1]\n\n[1] In pounds\n"
    assert extract_text(data).split() == ["Fees", "In", "pounds"]


def test_table_of_one_cell_is_a_paragraph():
    assert (
        derive_markdown(office.build_docx(f"<w:tbl><w:tr>{format_word_cell('Note')}</w:tr></w:tbl>"))
        == "Note\n"
    )


def test_numbered_slide_text_is_a_list():
    text = binary.format_ppt_text([("Moor\rPay", 0, 0)])
    data = binary.build_ppt(binary.format_ppt_shape(text, binary.format_ppt_numbering((3, 1))))
    assert derive_markdown(data) == "1. Moor\n2. Pay\n"


@pytest.mark.parametrize(
    "body",
    [
        f"<header><h1>Port News</h1></header><nav>{MENU}</nav><main>{ARTICLE}</main><footer>Imprint</footer>",
        f"<div>Welcome</div><article>{ARTICLE}<div class='share-bar'>Share this</div></article><p>Imprint",
        f"<div id=header>{MENU}</div><div class=has-sidebar>{ARTICLE}</div><p id=footer>Imprint",
        f"<div class=cookieNotice>We use cookies.</div>{ARTICLE}<aside>Most read</aside>",
        f"<table><tr><td>{MENU}<td>{ARTICLE}</table>",
        f"<center>{MENU}</center>{ARTICLE}<p>{MENU}",
        f"<title>Fees</title><form><p>{PROSE}</p><button>Print</button></form>",
        f"<div class=navheader><table><tr><th>Guide<tr><td>{MENU}</table></div>{ARTICLE}",
        f"<table class=navigation><tr><th>Guide<td>{MENU}</table>{ARTICLE}",
    ],
    ids=[
        "landmarks",
        "article",
        "names",
        "banner",
        "layout-table",
        "link-lists",
        "title-and-form",
        "docbook",
        "navigation-table",
    ],
)
def test_web_page_gives_only_its_main_content(body):
    assert derive_markdown(body, "text/html") == f"# Fees\n\n{PROSE}\n"


@pytest.mark.parametrize(
    "body",
    [
        f"<ul><li>{MENU}</ul>",
        f"<nav>{MENU}</nav>",
        f"{ARTICLE}<h2>Further reading</h2><ul><li>{MENU}</ul>",
        f"{ARTICLE}<section id=cookies><h2>About us</h2></section>",
        f"{ARTICLE}<table><tr><th>Page<th>Size<tr><td>{MENU}<td>4</table>",
        f"<article><header>About us</header>{ARTICLE}</article>",
        f"{ARTICLE}<h2>Reports</h2><table><tr><td>{MENU}</table>",
        f"{ARTICLE}<table><form><tr><td>About us<td>4</tr></form><tr><td>Ayr<td>5</table>",
    ],
    ids=[
        "index",
        "only-menu",
        "further-reading",
        "section-id",
        "table-of-links",
        "article-header",
        "section-of-links",
        "rows-in-form",
    ],
)
def test_content_that_resembles_boilerplate_is_kept(body):
    assert "About us" in derive_markdown(body, "text/html")


@pytest.mark.parametrize("content", [f"<main>{PROSE}</main>", f"<p>{PROSE}</p>"], ids=["main", "no-landmark"])
def test_introduction_in_the_page_header_precedes_the_content(content):
    introduction = "These fees apply to all vessels from April."
    notice = "<div class=cookies><p>We use cookies to count the visits to this site.</div>"
    header = f"<header><nav>{MENU}</nav>{notice}<h1>Fees</h1><p>Since 1850<p>{introduction}</p></header>"
    assert derive_markdown(header + content, "text/html") == f"# Fees\n\n{introduction}\n\n{PROSE}\n"


def test_boilerplate_stays_in_the_text_of_a_web_page():
    assert "About us" in extract_text(f"<nav>{MENU}</nav>{ARTICLE}".encode(), declared_type="text/html")


def test_web_page_keeps_lists_tables_and_code():
    body = "<h2>Fees</h2><ol type=a><li>Moor<ul><li>Pay</ul></ol><pre>a\n\tb</pre>"
    table = "<table><tr><th><h4>Port</h4><th>Depth<tr><td>Ayr<td>4</table>"
    assert derive_markdown(f"{body}<table role=presentation><tr><td>{table}<td>End</table>", "text/html") == (
        f"## Fees\n\n- a. Moor\n  - Pay\n\n```\na\n\tb\n```\n\n{PIPE_TABLE}\nEnd\n"
    )


def test_mail_is_followed_by_its_attachments_under_their_names():
    mail = office.build_mail(("depths.csv", b"Port,Depth\nAyr,4"), ("paper.pdf", samples.build_paper()))
    markdown = derive_markdown(mail.as_bytes(), MAIL_TYPE)
    assert markdown.startswith(
        f"# Tide tables\n\nSee the file.\n\n# depths.csv\n\n{PIPE_TABLE}\n# paper.pdf\n"
    )
    assert samples.TITLE in markdown


def test_portfolio_is_followed_by_its_files():
    markdown = derive_markdown(office.build_portfolio({"depths.docx": office.build_docx(WORD_TABLE)}))
    assert markdown.endswith(f"Cover sheet\n\n# depths.docx\n\n{SPANNED_TABLE}")


@pytest.mark.parametrize(
    ("text", "media_type"),
    [
        ("Port,Depth\nAyr,4\n", "text/csv"),
        ('\ufeff"Port";"Depth";\r\n;;\r\n\r\n"Ayr";4;\r\n', "text/csv"),
        ("sep=|\nPort|Depth\nAyr|4", "text/csv"),
        ("Port, Depth\rAyr, 4", "text/csv"),
        ("Port\tDepth\nAyr\t4", "text/csv"),
        ('Port\tDepth\n"Ayr"\t4', "text/tab-separated-values"),
    ],
)
def test_delimited_text_is_a_table_however_it_was_saved(text, media_type):
    assert derive_markdown(text, media_type) == PIPE_TABLE


def test_title_row_is_a_paragraph_and_decimal_commas_do_not_split():
    markdown = derive_markdown("Depths, 2026;\nPort;Depth, m\nAyr;4,5", "text/csv")
    assert markdown == "Depths, 2026\n\n| Port | Depth, m |\n| --- | --- |\n| Ayr | 4,5 |\n"


def test_unclosed_quote_in_tsv_is_text():
    assert '| "Ayr | 4 |\n| Oban | 5 |' in derive_markdown(
        'a\tb\n"Ayr\t4\nOban\t5', "text/tab-separated-values"
    )


def test_markup_is_escaped_in_plain_text_and_kept_in_a_markdown_file():
    text = "# Fees\r\n\r\n*Pay* on arrival\r\n"
    assert derive_markdown(text, "text/plain") == "\\# Fees\n\n\\*Pay\\* on arrival\n"
    assert derive_markdown(text, "text/markdown") == "# Fees\n\n*Pay* on arrival\n"


def test_control_characters_and_ligatures_are_normalized():
    assert derive_markdown("<h1>\ufb01sh\x01</h1>", "text/html") == "# fish\n"


@pytest.mark.parametrize(
    "markup",
    [
        "<pre><div>a</div><div>  b</div></pre>",
        "<pre><span style='display:flex'>a\n</span><span style='display:flex'>  b\n</span></pre>",
        "<div class=fragment><div class=line>a</div>\n<div class=line>  b</div>\n</div>",
        "<pre><span class=linenos>1</span>a\n<span class=linenos>2</span>  b</pre>",
        "<pre><code>a\n  b</code><button>copy</button></pre>",
    ],
    ids=["block-lines", "flex-lines", "doxygen", "line-numbers", "copy-button"],
)
def test_highlighted_listing_is_one_code_block(markup):
    assert derive_markdown(markup, "text/html") == "```\na\n  b\n```\n"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<h2>Fees<span><a href=#fees>#</a></span></h2>", "## Fees\n"),
        ("<dl><dt>Fees<a href=#fees>¶</a><dt><a href=#and>&&</a></dl>", "Fees\n\n&&\n"),
    ],
)
def test_permalink_is_removed(markup, expected):
    assert derive_markdown(markup, "text/html") == expected


def test_table_that_aligns_a_label_with_a_text_is_one_paragraph():
    assert derive_markdown(f"<table><tr><td>(1)<td>{PROSE}</table>", "text/html") == f"(1) {PROSE}\n"


@pytest.mark.parametrize(("prefix", "media_type"), [("", "text/plain"), ("X-Mailer: a\n\n", MAIL_TYPE)])
def test_aligned_columns_of_plain_text_are_preformatted(prefix, media_type):
    columns = "Port     Depth\nAyr      4"
    markdown = derive_markdown(f"{prefix}Fees.  Pay\nnow Moor   later.\n\n\n{columns}\n", media_type)
    assert markdown == f"Fees. Pay  \nnow Moor later.\n\n```\n{columns}\n```\n"


def test_odt_paragraph_with_a_title_or_heading_style_is_a_heading():
    styles = (
        '<style:style style:name="Title"/><style:style style:name="H2" style:default-outline-level="2"/>'
        '<style:style style:name="P1" style:parent-style-name="H2"/>'
        '<style:style style:name="P2" style:parent-style-name="H2" style:default-outline-level=""/>'
    )
    body = "".join(f'<text:p text:style-name="{name}">Fees</text:p>' for name in ("Title", "P1", "P2"))
    assert derive_markdown(office.build_odf("odt", body, styles)) == "# Fees\n\n## Fees\n\nFees\n"


def format_cells(attributes, *texts):
    return "".join(f"<div {attributes}>{text}</div>" for text in texts)


def format_rows(row_attributes, cell_attributes):
    rows = (format_cells(cell_attributes, *texts) for texts in (("Port", "Depth"), ("Ayr", "4")))
    return format_cells(row_attributes, *rows)


GRID = "<style>.grid {display: grid; grid-template-columns: %s}</style><div class=grid>%s</div>"
HEADER_CELLS = format_cells("class=table-header", "Port", "Depth")
GRID_CELLS = format_cells("", "Port", "Depth", "Ayr", "4")


@pytest.mark.parametrize(
    "markup",
    [
        pytest.param(GRID % ("minmax(1em, 2fr) [end] 1fr", GRID_CELLS), id="grid"),
        pytest.param(GRID % ("repeat(2, 1fr)", GRID_CELLS), id="grid-repeat"),
        pytest.param(
            f"<div>{HEADER_CELLS}{format_cells('', 'Ayr', '<p>4')}</div>",
            id="header-classes",
        ),
        pytest.param(f"<div role=table>{format_rows('role=row', 'role=cell')}</div>", id="roles"),
        pytest.param(
            f"<div style=display:table>{format_rows('style=display:table-row', '')}</div>", id="display"
        ),
    ],
)
def test_styled_table_is_a_table(markup):
    assert derive_markdown(f"<h1>Fees</h1>{markup}", "text/html") == f"# Fees\n\n{PIPE_TABLE}"


@pytest.mark.parametrize(
    "markup",
    [
        pytest.param(GRID % ("repeat(auto-fill, 9em)", GRID_CELLS), id="variable-column-count"),
        pytest.param(GRID % ("1fr 1fr", format_cells("", *["<p>Card</p>"] * 4)), id="cards"),
    ],
)
def test_layout_grid_is_not_a_table(markup):
    assert "|" not in derive_markdown(markup, "text/html")


def test_navigation_cells_without_links_are_dropped():
    bar = (
        "<table><tr><td class=NavBarCell>PREV<td class=NavBarCell>NEXT<tr><td class=subNav>A | B<td></table>"
    )
    assert derive_markdown(bar + ARTICLE + bar, "text/html") == f"# Fees\n\n{PROSE}\n"


def test_list_of_sections_gives_headings():
    markup = "<h1>Fees</h1><ul><li><section><h2>Ayr</h2>Free</section></ul>"
    assert derive_markdown(markup, "text/html") == "# Fees\n\n## Ayr\n\nFree\n"
