import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.derive.formats.office import package
from blobproc_assets.derive.media_types import OFFICE_TYPES
from blobproc_assets.models import Asset, Flag, Status
from blobproc_assets_tests.support.office_builder import (
    build_docx,
    build_epub,
    build_odf,
    build_pptx,
    build_zip,
    format_paragraph,
    format_part,
    format_relationships,
    format_run,
)
from blobproc_assets_tests.support.pdf_builder import derive_all, derive_json, derive_text, extract_text


def extract_body(data):
    return extract_text(data).removesuffix("\n\f")


def format_cell(text):
    return f"<w:tc>{format_paragraph(text)}</w:tc>"


def wrap_in_content_control(content):
    return f"<w:sdt><w:sdtPr/><w:sdtContent>{content}</w:sdtContent></w:sdt>"


def format_shape(paragraph, properties="<p:cNvPr/>"):
    return f"<p:sp><p:nvSpPr>{properties}</p:nvSpPr><p:txBody><a:p>{paragraph}</a:p></p:txBody></p:sp>"


def test_docx_yields_text_metadata_and_links_only():
    table = f"<w:tbl><w:tr>{format_cell('depth')}{format_cell('12')}</w:tr></w:tbl>"
    parts = {
        "word/footer1.xml": format_part("w:ftr", format_paragraph("Harbour office")),
        "docProps/core.xml": '<c xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>Log</dc:title></c>',
    }
    derivatives = derive_all(
        build_docx(format_paragraph("Tides *rise* at https://example.org/t") + table, parts)
    )
    text = derivatives[Asset.TEXT]
    assert text.content == b"Tides *rise* at https://example.org/t\n\ndepth\t12\n\nHarbour office\n\f"
    assert "anydoc/" in text.producer
    assert derivatives[Asset.METADATA].figures["title"] == "Log"
    assert derivatives[Asset.WEBLINKS].content == b'["https://example.org/t"]'
    for asset in (Asset.TEI, Asset.THUMBNAIL):
        assert derivatives[asset].status is Status.NOT_PDF
        assert "wordprocessingml" in derivatives[asset].reason


DOCX_RUNS = {
    "symbol": ('<w:r><w:sym w:font="Symbol" w:char="F057"/></w:r>', "aΩb"),
    "wingdings": ('<w:r><w:sym w:font="Wingdings" w:char="F0FC"/></w:r>', "a✓b"),
    "unicode-symbol": ('<w:r><w:sym w:font="Arial" w:char="2264"/></w:r>', "a≤b"),
    "symbol-font": (format_run("l", '<w:rFonts w:ascii="Symbol"/>'), "aλb"),
    "no-break-hyphen": ("<w:r><w:noBreakHyphen/></w:r>", "a-b"),
    "ruby": (
        f"<w:r><w:ruby><w:rt>{format_run('しお')}</w:rt><w:rubyBase>{format_run('潮')}</w:rubyBase></w:ruby></w:r>",
        "a潮b",
    ),
    "content-control": (wrap_in_content_control(format_run("x")), "axb"),
    "hidden": (format_run("x", "<w:vanish/>"), "ab"),
    "text-box": (
        "<w:r><w:pict><v:shape><v:textbox>"
        f"<w:txbxContent>{format_paragraph('box')}</w:txbxContent></v:textbox></v:shape></w:pict></w:r>",
        "ab\n\nbox",
    ),
    "drop-down": (
        '<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:ddList><w:result w:val="1"/>'
        '<w:listEntry w:val="x"/><w:listEntry w:val="y"/></w:ddList></w:ffData></w:fldChar></w:r>'
        '<w:r><w:fldChar w:fldCharType="end"/></w:r>',
        "ayb",
    ),
    "symbol-field": (
        '<w:r><w:fldChar w:fldCharType="begin"/></w:r>'
        '<w:r><w:instrText>SYMBOL 109 \\f "Symbol"</w:instrText></w:r>'
        '<w:r><w:fldChar w:fldCharType="end"/></w:r>',
        "aμb",
    ),
    "symbol-font-above-ascii": (format_run("x³", '<w:rFonts w:hAnsi="Symbol"/>'), "ax≥b"),
    "simple-symbol-field": ('<w:fldSimple w:instr="symbol 0x61 \\f Symbol"/>', "aαb"),
    "ruby-field": (
        '<w:r><w:fldChar w:fldCharType="begin"/></w:r>'
        "<w:r><w:instrText>EQ \\o(\\s\\up 9(しお</w:instrText></w:r>"
        '<w:r><w:instrText>),潮)</w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>',
        "a潮b",
    ),
    "tab": ("<w:r><w:tab/></w:r>", "a b"),
}


@pytest.mark.parametrize("location", ["body", "header"])
@pytest.mark.parametrize("kind", DOCX_RUNS)
def test_docx_run_extracts_as_displayed(kind, location):
    run, expected = DOCX_RUNS[kind]
    paragraph = f"<w:p>{format_run('a')}{run}{format_run('b')}</w:p>"
    header = {"word/header1.xml": format_part("w:hdr", paragraph)}
    data = build_docx(paragraph) if location == "body" else build_docx("<w:p/>", header)
    assert extract_body(data).replace("\t", " ") == expected


def test_docx_rows_and_cells_in_content_controls_are_kept():
    row = f"<w:tr>{format_cell('a')}{wrap_in_content_control(format_cell('b'))}</w:tr>"
    assert extract_body(build_docx(f"<w:tbl>{row}{wrap_in_content_control(row)}</w:tbl>")) == "a\tb\na\tb"


def test_docx_list_has_its_numbers():
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/>'
        f'<w:numFmt w:val="{style}"/><w:lvlText w:val="{label}"/></w:lvl>'
        for level, (style, label) in enumerate([("upperRoman", "%1."), ("lowerLetter", "(%2)")])
    )
    numbering = (
        f'<w:abstractNum w:abstractNumId="1">{levels}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="1"/></w:num>'
    )
    body = "".join(
        format_paragraph(text, f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="1"/></w:numPr>')
        for level, text in [(0, "Fees"), (1, "Boats"), (0, "Nets")]
    )
    for mark in ("<w:del/>", "<w:vanish/>"):  # such paragraphs take no number
        body = f'<w:p><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr><w:rPr>{mark}</w:rPr></w:pPr></w:p>{body}'
    parts = {"word/numbering.xml": format_part("w:numbering", numbering)}
    assert (
        extract_body(build_docx(body, parts, [("numbering", "numbering.xml")]))
        == "I. Fees\n(a) Boats\nII. Nets"
    )


def test_docx_styles_hide_text_and_set_the_symbol_font():
    styles = (
        '<w:style w:styleId="greek"><w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr></w:style>'
        '<w:style w:styleId="unit"><w:basedOn w:val="greek"/></w:style>'
        '<w:style w:styleId="answer"><w:rPr><w:vanish/></w:rPr></w:style>'
    )
    body = f"<w:p>{format_run('m', '<w:rStyle w:val="unit"/>')}{format_run('m')}</w:p>"
    body += format_paragraph("x", '<w:pStyle w:val="answer"/>')
    data = build_docx(body, {"word/styles.xml": format_part("w:styles", styles)}, [("styles", "styles.xml")])
    assert extract_body(data) == "μm"


@pytest.mark.parametrize(("option", "expected"), [("", "a"), ("<w:titlePg/>", "a\n\nCover")])
def test_docx_first_page_header_is_read_only_if_enabled(option, expected):
    body = (
        f'{format_paragraph("a")}<w:sectPr><w:headerReference w:type="first" r:id="r0"/>{option}</w:sectPr>'
    )
    parts = {"word/header1.xml": format_part("w:hdr", format_paragraph("Cover"))}
    assert extract_body(build_docx(body, parts, [("header", "header1.xml")])) == expected


def test_docx_imported_html_is_read():
    data = build_docx('<w:altChunk r:id="r0"/>', {"word/a.html": "<p>Low water"}, [("aFChunk", "a.html")])
    assert "Low water" in extract_text(data)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (build_docx(format_paragraph("a"), {"word/header1.xml": "<broken"}), "damaged parts left out: 1"),
        (
            build_docx('<w:p><w:r><w:sym w:font="Webdings" w:char="F07F"/></w:r></w:p>'),
            "characters that could not be decoded: 1",
        ),
        (rb"{\rtf1 a{\object{\*\objdata 00}{\result}}}", "embedded objects left out: 1"),
        (rb"{\rtf1 a{\field{\*\fldinst EQ \\f(1,2)}}}", "characters that could not be decoded: 1"),
        (build_odf("odt", "<text:p>a</text:p>", parts={"Object 2": "x"}), "embedded objects left out: 1"),
    ],
    ids=["damaged-header", "unknown-symbol", "embedded-object", "equation-field", "odf-object"],
)
def test_omitted_content_is_flagged_and_counted(data, reason):
    text = derive_text(data)
    assert text.flags == {Flag.INCOMPLETE}
    assert text.reason == reason


def test_part_above_the_size_limit_is_too_large(monkeypatch):
    monkeypatch.setattr(package, "MAX_PART_BYTES", 5000)
    text = derive_text(build_docx(format_paragraph("tide " * 1000)))
    assert text.status is Status.TOO_LARGE
    assert "word/document.xml" in text.reason


def test_pptx_has_numbers_symbols_footers_and_shape_links():
    shapes = format_shape(
        '<a:pPr><a:buAutoNum type="arabicPeriod" startAt="4"/></a:pPr>'
        '<a:r><a:rPr><a:sym typeface="Symbol"/></a:rPr><a:t>5 \uf06dg</a:t></a:r>',
        '<p:cNvPr><a:hlinkClick r:id="r0"/></p:cNvPr>',
    )
    shapes += format_shape("<a:r><a:t>Harbour office</a:t></a:r>", '<p:nvPr><p:ph type="ftr"/></p:nvPr>')
    data = build_pptx(shapes, [("hyperlink", "https://example.org/t")])
    assert extract_body(data) == "4. 5 μg\n\nHarbour office"
    assert derive_json(data, Asset.WEBLINKS) == ["https://example.org/t"]


def test_pptx_list_restarts_after_an_unnumbered_paragraph():
    number = '<a:pPr><a:buAutoNum type="alphaUcParenR"/></a:pPr>'
    paragraphs = (f"{bullet}<a:r><a:t>x</a:t></a:r>" for bullet in (number, number, "", number))
    assert extract_body(build_pptx(format_shape("</a:p><a:p>".join(paragraphs)))).split() == [
        "A)",
        "x",
        "B)",
        "x",
        "x",
        "A)",
        "x",
    ]


def test_pptx_has_layout_text_but_no_prompts_or_hidden_shapes():
    run = "<a:r><a:t>{}</a:t></a:r>".format
    shapes = format_shape(run("a")) + format_shape(run("x"), '<p:cNvPr hidden="1"/>')
    layout = format_shape(run("Draft")) + format_shape(run("Click to edit"), "<p:nvPr><p:ph/></p:nvPr>")
    parts = {"ppt/layout.xml": format_part("p:sldLayout", layout)}
    assert extract_body(build_pptx(shapes, [("slideLayout", "../layout.xml")], parts)) == "a\n\nDraft"


ODT_SPANS = {
    "symbol": ('<text:span text:style-name="greek">l</text:span>', "aλb"),
    "hidden": ('<text:span text:style-name="hidden">x</text:span>', "ab"),
    "ruby": (
        "<text:ruby><text:ruby-base>潮</text:ruby-base><text:ruby-text>しお</text:ruby-text></text:ruby>",
        "a潮b",
    ),
    "text-box": ("<draw:frame><draw:text-box><text:p>box</text:p></draw:text-box></draw:frame>", "ab\n\nbox"),
    "shape": ("<draw:custom-shape><text:p>box</text:p></draw:custom-shape>", "ab\n\nbox"),
    "hidden-shape": ('<draw:rect draw:display="none"><text:p>x</text:p></draw:rect>', "ab"),
    "comment": (
        "<office:annotation><dc:date>2020</dc:date><text:p>note</text:p></office:annotation>",
        "ab\n\nnote",
    ),
    "tab": ("<text:tab/>", "a b"),
}
ODT_STYLES = (
    '<style:style style:name="greek"><style:text-properties style:font-name="Symbol"/></style:style>'
    '<style:style style:name="hidden"><style:text-properties text:display="none"/></style:style>'
)


@pytest.mark.parametrize("kind", ODT_SPANS)
def test_odt_span_extracts_as_displayed(kind):
    span, expected = ODT_SPANS[kind]
    assert extract_body(build_odf("odt", f"<text:p>a{span}b</text:p>", ODT_STYLES)) == expected


def test_odt_shapes_anchored_to_the_page_are_read():
    body = ODT_SPANS["text-box"][0] + "<draw:g><draw:rect><text:p>shape</text:p></draw:rect></draw:g>"
    assert extract_body(build_odf("odt", f"{body}<text:p>body</text:p>")) == "box\n\nshape\n\nbody"


def test_odt_hidden_section_is_dropped():
    body = '<text:section text:display="none"><text:p>x</text:p></text:section><text:p>a</text:p>'
    assert extract_body(build_odf("odt", body)) == "a"


def test_odt_header_of_an_unused_master_page_is_dropped():
    header = "<style:header><text:p>{}</text:p></style:header>".format
    pages = f'{header("top")}</style:master-page><style:master-page style:name="Cover">{header("x")}'
    assert extract_body(build_odf("odt", "<text:p>a</text:p>", master_page=pages)) == "a\n\ntop"


def test_odt_chart_yields_its_title_and_data():
    cells = "".join(f"<table:table-cell><text:p>{text}</text:p></table:table-cell>" for text in ("May", "3"))
    chart = f"<text:p>Depth</text:p><table:table><table:table-row>{cells}</table:table-row></table:table>"
    assert extract_body(build_odf("odt", "<text:p>a</text:p>", embedded_body=chart)) == "a\n\nDepth\n\nMay\t3"


def test_odt_has_list_numbers_and_separate_header_parts():
    style = (
        '<text:list-style style:name="L"><text:list-level-style-number text:level="1" '
        'style:num-format="a" style:num-suffix=")"/></text:list-style>'
    )
    body = '<text:list text:style-name="L"><text:list-item><text:p>Fees</text:p></text:list-item></text:list>'
    header = "<style:header><text:p>Left<text:tab/>Right</text:p></style:header>"
    assert extract_body(build_odf("odt", body, style, header)) == "a) Fees\n\nLeft\tRight"


RTF_GROUPS = {
    "symbol-font": (rb"{\f1 l\'b1}", "aλ±b"),
    "symbol-private-use": (rb"{\f1\u-3987\'3f}", "aμb"),
    "symbol-field": (rb'{\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 12}{\fldrslt\f1}}', "aμb"),
    "ruby": (rb"{\field{\*\fldinst{EQ \\o\\ad(\\s\\up 9(}{\u12375?}{),}{\u28526?}{)}}{\fldrslt}}", "a潮b"),
    "surrogate-pair": (rb"\u-10179?\u-8694?", "a😊b"),
    "no-break-hyphen": (rb"\_", "a-b"),
    "hidden": (rb"{\v x}{\deleted y}", "ab"),
    "text-box": (
        rb"{\shp{\*\shpinst{\shptxt box\par}}{\shprslt{\*\do{\dptxbxtext\b box\par}}}}",
        "ab\n\nbox",
    ),
    "drop-down": (rb"{\field{\*\fldinst FORMDROPDOWN{\*\formfield\ffres1{\*\ffl x}{\*\ffl y}}}}", "ayb"),
    "check-box": (rb"{\field{\*\fldinst FORMCHECKBOX{\*\formfield\ffres25\ffdefres1}}}", "a☒b"),
    "header": (rb"{\header top\par}", "ab\n\ntop"),
    "disabled-first-page-header": (rb"{\headerf top\par}", "ab"),
    "binary-image": (rb"{\pict\bin3 }}{}", "ab"),
}


@pytest.mark.parametrize("kind", RTF_GROUPS)
def test_rtf_group_extracts_as_displayed(kind):
    group, expected = RTF_GROUPS[kind]
    data = rb"{\rtf1\ansi{\fonttbl{\f0 Arial;}{\f1\fcharset2 Symbol;}}\f0 a" + group + rb"b\par}"
    assert extract_body(data) == expected


def test_rtf_beyond_the_depth_limit_is_too_large():
    assert derive_text(rb"{\rtf1 " + rb"{\field a" * 20_000 + b"}" * 20_001).status is Status.TOO_LARGE


def test_rtf_list_has_its_numbers():
    assert extract_body(rb"{\rtf1{\listtext 3.\tab}Fees\par}") == "3. Fees"


def test_rtf_list_label_keeps_its_script():
    level = rb"{\listlevel\levelnfc37\levelstartat1{\leveltext\'02\'00\u12289\'3f;}{\levelnumbers\'01;}}"
    tables = rb"{\*\listtable{\list%b\listid1}}{\*\listoverridetable{\listoverride\listid1\ls1}}" % level
    data = rb"{\rtf1%b{\listtext\u19968\'3f\u12289\'3f\tab}\pard\ls1 Fees\par}" % tables
    assert extract_body(data) == "一、 Fees"


@given(
    st.lists(st.sampled_from([b"{", b"}", rb"\field ", rb"\header ", rb"\*", rb"\u-1", rb"\'", b"\\", b"x"]))
)
def test_malformed_rtf_keeps_its_first_word(tokens):
    assert extract_text(rb"{\rtf1 tide " + b"".join(tokens)).startswith("tide")


def test_epub_has_list_numbers_and_ruby_bases():
    body = '<ol start="3"><li><b>T</b>ide&nbsp;<ruby>潮<rp>(</rp><rt><i>しお</i></rt><rp>)</rp></ruby>が'
    assert extract_body(build_epub(f"{body}</li></ol>")) == "3. Tide 潮が"


def test_epub_terms_and_symbols_stay_intact():
    body = '<dl><dt>Mass</dt><dd>5 <span style="font-family: Symbol">m</span>g</dd></dl>'
    assert extract_body(build_epub(body)) == "Mass\n\n5 μg"


def test_epub_text_hidden_by_a_style_sheet_is_dropped():
    data = build_epub(
        'a<span class="big off">x</span>b', {"a.css": "p { margin: 0 } .off, h9 { display: none }"}
    )
    assert extract_body(data) == "ab"


def test_epub_with_encrypted_chapters_is_encrypted():
    encryption = {"META-INF/encryption.xml": '<encryption><CipherReference URI="a.xhtml"/></encryption>'}
    assert derive_text(build_epub("x", encryption)).status is Status.ENCRYPTED


def test_doc_has_its_header_and_footer(corpus):
    data = (corpus / "office" / "word-basic.doc").read_bytes()
    *_, header, footer = extract_body(data).split("\n\n")
    assert "header" in header
    assert "footer" in footer


def test_epub_chapter_listed_with_a_fragment_is_read_once():
    manifest = (
        '<package><item id="a" href="a.xhtml"/><item id="b" href="a.xhtml#end"/>'
        '<itemref idref="a"/><itemref idref="b"/></package>'
    )
    derivative = derive_text(build_epub("Tides", {"book.opf": manifest}))
    assert derivative.content.split() == [b"Tides"]
    assert not derivative.flags


def test_presentation_without_slides_is_empty():
    parts = {
        "_rels/.rels": format_relationships(("officeDocument", "ppt/presentation.xml")),
        "ppt/presentation.xml": format_part("p:presentation", ""),
    }
    assert derive_text(build_zip(parts)).status is Status.SUCCESS


@pytest.mark.parametrize("subtype", ["text-web", "text-master"])
def test_subtype_of_opendocument_text_is_read(subtype):
    parts = {"mimetype": f"application/vnd.oasis.opendocument.{subtype}"}
    assert extract_body(build_odf("odt", "<text:p>Tides</text:p>", parts=parts)) == "Tides"


@pytest.mark.parametrize(
    ("body", "expected"),
    [("<h1>TIDE<br/>TABLES</h1>Ayr", "TIDE\nTABLES\n\nAyr"), ("<h1>Ayr</h1>", "Tide tables\n\nAyr")],
)
def test_epub_title_appears_once(body, expected):
    manifest = (
        '<package><title xmlns="http://purl.org/dc/elements/1.1/">Tide tables</title>'
        '<item id="a" href="a.xhtml"/><itemref idref="a"/></package>'
    )
    assert extract_body(build_epub(body, {"book.opf": manifest})) == expected


def build_odf_without_content(extension, listed_part):
    return build_zip(
        {
            "mimetype": f"{OFFICE_TYPES[extension]}-template",
            "META-INF/manifest.xml": f'<manifest><file-entry full-path="{listed_part}"/></manifest>',
            "styles.xml": "<styles><master-page><header><p>Harbour</p></header></master-page></styles>",
        }
    )


@pytest.mark.parametrize("extension", ["odt", "ods"])
def test_odf_template_with_only_styles_gives_its_header(extension):
    assert extract_body(build_odf_without_content(extension, "styles.xml")) == "Harbour"


def test_odf_file_that_lost_its_content_is_a_parse_error():
    assert derive_text(build_odf_without_content("odt", "content.xml")).status is Status.PARSE_ERROR
