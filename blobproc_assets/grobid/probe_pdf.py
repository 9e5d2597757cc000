"""A one-page PDF that any healthy GROBID host can process."""

_LINES = (
    (18, "A Probe Document"),
    (11, "This page is sent to GROBID after another document has failed there."),
    (11, "If this page fails as well, the server is at fault and the document is not."),
)


def _build_probe_pdf() -> bytes:
    text = "BT 72 740 Td " + " ".join(f"/F1 {size} Tf 0 -24 Td ({line}) Tj" for size, line in _LINES) + " ET"
    objects = (
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources<</Font<</F1 5 0 R>>>>>>",
        f"<</Length {len(text)}>>\nstream\n{text}\nendstream",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    )
    size = len(objects) + 1
    body, xref = "%PDF-1.4\n", f"xref\n0 {size}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        xref += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{body}{xref}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n".encode()


PROBE_PDF = _build_probe_pdf()
