"""Builds minimal .doc, .ppt, .xls and .xlsb files from the records of their specifications."""

from struct import pack, pack_into

from blobproc_assets.derive.formats.office.ole import build_container
from blobproc_assets_tests.support.office_builder import build_zip, format_relationships

FONTS = ("Arial", "Symbol")
SUPERSCRIPT_FONT_INDEX, SUBSCRIPT_FONT_INDEX = len(FONTS), len(FONTS) + 1
"""In a workbook."""
_DOC_TEXT_OFFSET, _DOC_PAGE_NUMBER = 1024, 4


def encode_utf16(text):
    return text.encode("utf-16-le")


def format_word_string(text):
    return pack("<H", len(text)) + encode_utf16(text + "\0")


def build_doc(runs, *, encoding="utf-16-le", data_stream=b"", style_properties=b"", paragraph_style=0):
    """`runs` are pairs of text and sprms. Character style 1 and paragraph style 2 have `style_properties`."""
    runs = [*runs, ("\r", b"")]
    text, offsets = b"", [_DOC_TEXT_OFFSET]
    character_page, free_offset = bytearray(512), 510
    for index, (run_text, properties) in enumerate(runs):
        text += run_text.encode(encoding)
        offsets.append(_DOC_TEXT_OFFSET + len(text))
        free_offset = (free_offset - len(properties) - 1) // 2 * 2
        pack_into(f"{len(properties) + 1}p", character_page, free_offset, properties)
        character_page[4 * (len(runs) + 1) + index] = free_offset // 2
    pack_into(f"<{len(offsets)}I", character_page, 0, *offsets)
    character_page[511] = len(runs)
    paragraph_page = pack("<IIB491xBBH7xB", offsets[0], offsets[-1], 250, 0, 1, paragraph_style, 1)
    is_8_bit = encoding == "cp1252"
    character_count = len(text) if is_8_bit else len(text) // 2
    location = 1 << 30 | 2 * _DOC_TEXT_OFFSET if is_8_bit else _DOC_TEXT_OFFSET
    structures = {
        0xA2: pack("<3H14x", 18, 3, 10)
        + _format_word_style(1, b"")
        + _format_word_style(2, style_properties)
        + _format_word_style(1, style_properties),
        0xFA: pack("<3I", offsets[0], offsets[-1], _DOC_PAGE_NUMBER),
        0x102: pack("<3I", offsets[0], offsets[-1], _DOC_PAGE_NUMBER + 1),
        0x112: pack("<HH", len(FONTS), 0)
        + b"".join(pack("B39x", 41 + 2 * len(name)) + encode_utf16(name + "\0") for name in FONTS),
        0x1A2: pack("<B3I2xIH", 2, 16, 0, character_count, location, 0),
    }
    fib, table = bytearray(_DOC_TEXT_OFFSET), b""
    pack_into("<HH6xH20xH28xH12xI72xH", fib, 0, 0xA5EC, 0xC1, 0x1204, 14, 22, character_count, 0x5D)
    for fib_offset, structure in structures.items():
        pack_into("<II", fib, fib_offset, len(table), len(structure))
        table += structure
    main = bytes(fib + text).ljust(512 * _DOC_PAGE_NUMBER, b"\0") + character_page + paragraph_page
    return build_container({"WordDocument": main, "1Table": table, "Data": data_stream})


def _format_word_style(kind, properties):
    style = pack("<3H4x", 0xFFE, 0xFFF0 | kind, 3 - kind) + format_word_string("s")
    style += pack("<HH", 2, 0) if kind == 1 else b""
    style += pack("<H", len(properties)) + properties + bytes(len(properties) % 2)
    return pack("<H", len(style)) + style


def format_form_field(kind, state, default=0, entries=()):
    """Return the content of the `Data` stream for a check box (`kind` 1) or a drop-down (2)."""
    field = pack("<iH4x", -1, kind | state << 2) + format_word_string("name") + pack("<H", default)
    field += format_word_string("") * 5 + pack("<3H", 0xFFFF, len(entries), 0)
    field += b"".join(format_word_string(entry)[:-2] for entry in entries)
    return pack("<IH62x", 68 + len(field), 68) + field


def format_ppt_atom(kind, content, instance=0):
    return pack("<HHI", instance << 4, kind, len(content)) + content


def format_ppt_container(kind, *children, instance=0):
    return pack("<HHI", instance << 4 | 0xF, kind, sum(map(len, children))) + b"".join(children)


def format_ppt_text(runs, levels=None):
    """`runs` are triples of text, font index and numbering index. `levels` has one entry per paragraph."""
    text = "".join(run[0] for run in runs)
    paragraphs = text.split("\r")
    style = b"".join(
        pack("<IHI", len(paragraph) + 1, level, 0)
        for paragraph, level in zip(paragraphs, levels or [0] * len(paragraphs), strict=True)
    )
    for index, (run_text, font_index, numbering_index) in enumerate(runs, 1):
        length = len(run_text) + (index == len(runs))
        style += pack("<IIHH", length, 0x13C00, numbering_index << 10, font_index)
    atoms = ((0x0F9F, pack("<I", 1)), (0x0FA8, text.encode("latin-1")), (0x0FA1, style))
    return b"".join(format_ppt_atom(*atom) for atom in atoms)


def format_ppt_numbering(*schemes):
    """Each scheme is a pair of TextAutoNumberSchemeEnum and first number, or None."""
    entries = (pack("<I3H8x", 3 << 24, 1, *scheme) if scheme else bytes(12) for scheme in schemes)
    return format_ppt_atom(0x0FAC, b"".join(entries))


def _format_ppt_tag(content):
    name = format_ppt_atom(0x0FBA, encode_utf16("___PPT9"))
    return format_ppt_container(0x1388, format_ppt_container(0x138A, name, format_ppt_atom(0x138B, content)))


def format_ppt_shape(text, numbering=b"", is_hidden=False):
    return format_ppt_container(
        0xF004,
        format_ppt_atom(0xF00B, pack("<HI", 0x03BF, 0x20002 if is_hidden else 0x20000), 1),
        format_ppt_container(0xF011, _format_ppt_tag(numbering)),
        format_ppt_container(0xF00D, text),
    )


def build_ppt(
    shapes=b"", *, outline_text=b"", outline_numbering=b"", master_shapes=b"", unused_records=b"", storage=b""
):
    """`storage` is the record with the persist id 4."""
    fonts = (
        format_ppt_atom(0x0FB7, pack("68s", encode_utf16(name)), index) for index, name in enumerate(FONTS)
    )
    outline = format_ppt_container(0x0FAE, format_ppt_atom(0x0FAF, pack("<II", 256, 1)), outline_numbering)
    document = format_ppt_container(
        0x03E8,
        format_ppt_container(0x03F2, format_ppt_container(0x07D5, *fonts)),
        format_ppt_container(0x07D0, _format_ppt_tag(outline)),
        format_ppt_container(0x0FF0, format_ppt_atom(0x03F3, pack("<5I", 2, 0, 1, 256, 0)), outline_text),
    )
    slide, master = (
        format_ppt_container(kind, format_ppt_container(0x040C, format_ppt_container(0xF002, content)))
        for kind, content in ((0x03EE, shapes), (0x03F8, master_shapes))
    )
    stream = document + slide + master + unused_records + storage
    offsets = [0, len(document), len(document + slide), *([len(stream) - len(storage)] if storage else [])]
    directory = format_ppt_atom(0x1772, pack(f"<{len(offsets) + 1}I", len(offsets) << 20 | 1, *offsets))
    edit = format_ppt_atom(0x0FF5, pack("<7I", 256, 3 << 24, 0, len(stream), 1, 5, 1))
    user = format_ppt_atom(
        0x0FF6, pack("<3I2H2B2xI", 20, 0xE391C05F, len(stream + directory), 0, 0x3F4, 3, 0, 8)
    )
    return build_container({"PowerPoint Document": stream + directory + edit, "Current User": user})


def format_xls_record(kind, content=b""):
    return pack("<HH", kind, len(content)) + content


def format_xls_string(text, length_format="<H"):
    return pack(length_format, len(text)) + b"\1" + encode_utf16(text)


def format_xls_label(row, column, text, style_index=0):
    return format_xls_record(0x204, pack("<3H", row, column, style_index) + format_xls_string(text))


def format_xls_number(row, column, number, style_index=0):
    return format_xls_record(0x203, pack("<3Hd", row, column, style_index, number))


def build_xls(sheet_records, shared_string=b""):
    """Style 1 has the Symbol font, and style 2 the number format `0.0%`."""
    records = format_xls_record(0x809, pack("<HH12x", 0x600, 5)) + format_xls_record(0x42, pack("<H", 1200))
    records += b"".join(format_xls_record(0x31, bytes(14) + format_xls_string(name, "B")) for name in FONTS)
    for escapement in (1, 2):
        records += format_xls_record(0x31, pack("<8xH4x", escapement) + format_xls_string("Arial", "B"))
    records += format_xls_record(0x41E, pack("<H", 164) + format_xls_string("0.0%"))
    for font_index, format_id in ((0, 0), (1, 0), (0, 164)):
        records += format_xls_record(0xE0, pack("<3H14x", font_index, format_id, 0xFFF4))
    count = int(bool(shared_string))
    records += format_xls_record(0xFC, pack("<II", count, count) + shared_string)
    end = format_xls_record(0x0A)
    records += format_xls_record(0x85, pack("<IH", len(records) + 18, 0) + format_xls_string("S", "B")) + end
    sheet = format_xls_record(0x809, pack("<HH12x", 0x600, 0x10)) + sheet_records + end
    return build_container({"Workbook": records + sheet})


def format_xlsb_record(kind, content=b""):
    """`content` is shorter than 16 kB."""
    header = b"".join(bytes([n] if n < 128 else [n & 127 | 128, n >> 7]) for n in (kind, len(content)))
    return header + content


def format_xlsb_string(text):
    return pack("<I", len(text)) + encode_utf16(text)


def format_xlsb_row(index, is_hidden=False):
    return format_xlsb_record(0, pack("<I7xB13x", index, 0x10 * is_hidden))


def format_xlsb_cell(kind, column, value, style_index=0):
    return format_xlsb_record(kind, pack("<II", column, style_index) + value)


def build_xlsb(sheet_records, shared_string=b"", parts=None, relationships=()):
    """Style 1 has the Symbol font, and style 2 the number format `0.0%`."""
    styles = format_xlsb_record(44, pack("<H", 164) + format_xlsb_string("0.0%"))
    for name, position in (*((name, 0) for name in FONTS), ("Arial", 1), ("Arial", 2)):
        styles += format_xlsb_record(43, pack("<6xH13x", position) + format_xlsb_string(name))
    styles += format_xlsb_record(47, bytes(16)) + format_xlsb_record(617, pack("<I", 3))
    for font_index, format_id in ((0, 0), (1, 0), (0, 164)):
        styles += format_xlsb_record(47, pack("<3H10x", 0, format_id, font_index))
    sheet = pack("<II", 0, 1) + format_xlsb_string("r0") + format_xlsb_string("S")
    return build_zip(
        {
            "_rels/.rels": format_relationships(("officeDocument", "xl/workbook.bin")),
            "xl/workbook.bin": format_xlsb_record(131) + format_xlsb_record(156, sheet),
            "xl/_rels/workbook.bin.rels": format_relationships(
                ("worksheet", "sheet.bin"), ("sharedStrings", "strings.bin"), ("styles", "styles.bin")
            ),
            "xl/sheet.bin": sheet_records,
            "xl/_rels/sheet.bin.rels": format_relationships(*relationships),
            "xl/strings.bin": format_xlsb_record(19, shared_string) if shared_string else b"",
            "xl/styles.bin": styles,
            **(parts or {}),
        }
    )


def format_word_art(text, is_hidden=False):
    """Return the properties record of a WordArt shape."""
    content = encode_utf16(text + "\0")
    table = pack("<HIHIHI", 0xC0C0, len(content), 0x00FF, 0x40004000, 0x03BF, 0x20000 | 2 * is_hidden)
    return pack("<HHI", 3 << 4 | 3, 0xF00B, len(table + content)) + table + content
