"""Builds minimal Office packages, mails and portfolios."""

import io
import zipfile
from email.message import EmailMessage

import pymupdf
from PIL import Image

from blobproc_assets.derive.media_types import OFFICE_TYPES
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.pdf_builder import build_page_pdf

_OOXML = "http://schemas.openxmlformats.org"
_RELATIONSHIP_TYPES = f"{_OOXML}/officeDocument/2006/relationships"
OOXML_NAMESPACES = (
    f'xmlns="{_OOXML}/spreadsheetml/2006/main" xmlns:w="{_OOXML}/wordprocessingml/2006/main" '
    f'xmlns:p="{_OOXML}/presentationml/2006/main" xmlns:a="{_OOXML}/drawingml/2006/main" '
    f'xmlns:r="{_RELATIONSHIP_TYPES}" xmlns:v="urn:schemas-microsoft-com:vml"'
)
_ODF_NAMESPACES = (
    'xmlns:xlink="http://www.w3.org/1999/xlink" xmlns:dc="http://purl.org/dc/elements/1.1/"'
    + "".join(
        f' xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for prefix, name in [
            *((name, name) for name in ("office", "text", "table", "style")),
            ("draw", "drawing"),
        ]
    )
)


def build_zip(parts):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def format_part(tag, content):
    return f"<{tag} {OOXML_NAMESPACES}>{content}</{tag}>"


def format_relationships(*relationships):
    """Each relationship is a pair of kind and target. Their ids are `r0`, `r1` and so on."""
    elements = "".join(
        f'<Relationship Id="r{index}" Type="{_RELATIONSHIP_TYPES}/{kind}" Target="{target}"'
        + (' TargetMode="External"/>' if kind == "hyperlink" else "/>")
        for index, (kind, target) in enumerate(relationships)
    )
    return f'<Relationships xmlns="{_OOXML}/package/2006/relationships">{elements}</Relationships>'


def format_run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def format_paragraph(text, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{format_run(text)}</w:p>"


def build_docx(body, parts=None, relationships=()):
    return build_zip(
        {
            "_rels/.rels": format_relationships(("officeDocument", "word/document.xml")),
            "word/document.xml": format_part("w:document", f"<w:body>{body}</w:body>"),
            "word/_rels/document.xml.rels": format_relationships(*relationships),
            **(parts or {}),
        }
    )


def build_pptx(shapes, relationships=(), parts=None):
    slide_list = '<p:sldIdLst><p:sldId id="256" r:id="r0"/></p:sldIdLst>'
    return build_zip(
        {
            "_rels/.rels": format_relationships(("officeDocument", "ppt/presentation.xml")),
            "ppt/presentation.xml": format_part("p:presentation", slide_list),
            "ppt/_rels/presentation.xml.rels": format_relationships(("slide", "slides/slide1.xml")),
            "ppt/slides/slide1.xml": format_part("p:sld", f"<p:cSld><p:spTree>{shapes}</p:spTree></p:cSld>"),
            "ppt/slides/_rels/slide1.xml.rels": format_relationships(*relationships),
            **(parts or {}),
        }
    )


def build_xlsx(rows, *, after_rows="", strings="", styles="", parts=None, relationships=(), other_sheets=""):
    sheets = f'<sheets><sheet name="Depths" sheetId="1" r:id="r0"/>{other_sheets}</sheets>'
    return build_zip(
        {
            "_rels/.rels": format_relationships(("officeDocument", "xl/workbook.xml")),
            "xl/workbook.xml": format_part("workbook", sheets),
            "xl/_rels/workbook.xml.rels": format_relationships(
                ("worksheet", "sheet.xml"), ("sharedStrings", "/xl/strings.xml"), ("styles", "styles.xml")
            ),
            "xl/sheet.xml": format_part("worksheet", f"<sheetData>{rows}</sheetData>{after_rows}"),
            "xl/_rels/sheet.xml.rels": format_relationships(*relationships),
            "xl/strings.xml": format_part("sst", strings),
            "xl/styles.xml": format_part("styleSheet", styles),
            **(parts or {}),
        }
    )


def build_odf(extension, body, styles="", master_page="", embedded_body="", parts=None):
    kind = {"odt": "text", "ods": "spreadsheet"}[extension]
    return build_zip(
        {
            "mimetype": OFFICE_TYPES[extension],
            "content.xml": f"<office:document-content {_ODF_NAMESPACES}>"
            f"<office:automatic-styles>{styles}</office:automatic-styles>"
            f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>",
            "styles.xml": f"<office:document-styles {_ODF_NAMESPACES}><office:master-styles>"
            f"<style:master-page>{master_page}</style:master-page>"
            "</office:master-styles></office:document-styles>",
            "Object 1/content.xml": f"<office:document-content {_ODF_NAMESPACES}>{embedded_body}"
            "</office:document-content>",
            **(parts or {}),
        }
    )


def build_epub(body, parts=None):
    return build_zip(
        {
            "mimetype": OFFICE_TYPES["epub"],
            "META-INF/container.xml": '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">'
            '<rootfiles><rootfile full-path="book.opf"/></rootfiles></container>',
            "book.opf": '<package xmlns="http://www.idpf.org/2007/opf"><manifest>'
            '<item id="a" href="a.xhtml" media-type="application/xhtml+xml"/></manifest>'
            '<spine><itemref idref="a"/></spine></package>',
            "a.xhtml": f'<html xmlns="http://www.w3.org/1999/xhtml"><body>{body}</body></html>',
            **(parts or {}),
        }
    )


def build_mail(*attachments):
    """Each attachment is a pair of a file name and bytes or a mail."""
    message = EmailMessage()
    message["Subject"] = "Tide tables"
    message.set_content("See the file.")
    message.add_alternative("<p>See the file.</p>", subtype="html")
    for name, content in attachments:
        if isinstance(content, EmailMessage):
            message.add_attachment(content, filename=name)
        else:
            message.add_attachment(content, "application", "octet-stream", filename=name)
    return message


def build_portfolio(files, is_portfolio=True):
    document = pymupdf.open(stream=build_page_pdf((72, 100, "Cover sheet")))
    for name, content in files.items():
        document.embfile_add(name, content)
    document.xref_set_key(document.pdf_catalog(), "Collection", "<</View/D>>" if is_portfolio else "null")
    return samples.to_bytes(document)


def build_png():
    Image.effect_noise((64, 64), 50).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()
