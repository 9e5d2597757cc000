import pytest

from blobproc_assets.derive import attachments, input_document
from blobproc_assets.models import MAIL_TYPE, Asset, Flag
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.office_builder import (
    build_docx,
    build_mail,
    build_png,
    build_portfolio,
    format_paragraph,
)
from blobproc_assets_tests.support.pdf_builder import derive_json, derive_text, extract_text


def nest_in_portfolios(depth):
    data = samples.build_paper(page_count=1)
    for _ in range(depth):
        data = build_portfolio({"inner.pdf": data})
    return data


def nest_in_mails(depth):
    mail = build_mail(("paper.pdf", samples.build_paper(page_count=1)))
    for _ in range(depth - 1):
        mail = build_mail(("forwarded.eml", mail))
    return mail.as_bytes()


def test_attachments_follow_the_mail_and_are_listed():
    files = [
        ("a.pdf", samples.build_paper()),
        ("locked.pdf", samples.build_encrypted_pdf()),
        ("logo.png", build_png()),
    ]
    forwarded_mail = build_mail(("b.docx", build_docx(format_paragraph("Harbour office"))))
    data = build_mail(*files, ("fwd.eml", forwarded_mail), ("notes.txt", b"Low water")).as_bytes()
    text = extract_text(data, declared_type=MAIL_TYPE)
    assert text.index("See the file") < text.index(samples.TITLE) < text.index("Harbour office")
    results = derive_json(data, Asset.METADATA, declared_type=MAIL_TYPE)["attachments"]
    assert {result["name"]: result["status"] for result in results} == {
        "a.pdf": "success",
        "locked.pdf": "encrypted",
        "logo.png": "not-pdf",
        "fwd.eml": "success",
        "fwd.eml/b.docx": "success",
        "notes.txt": "success",
    }


def test_only_a_portfolio_includes_the_text_of_its_files():
    files = {
        "a.pdf": samples.build_paper(),
        "scan.pdf": samples.build_scan(),
        "cut.pdf": samples.build_truncated_pdf(),
    }
    text = derive_text(build_portfolio(files))
    assert text.content.decode().startswith("Cover sheet\n\f" + extract_text(samples.build_paper()))
    assert text.flags == {Flag.NEEDS_OCR, Flag.INCOMPLETE}
    assert extract_text(build_portfolio(files, is_portfolio=False)) == "Cover sheet\n\f"


@pytest.mark.parametrize("nest", [nest_in_portfolios, nest_in_mails])
def test_attachment_at_the_depth_limit_is_read(nest):
    text = derive_text(nest(attachments.MAX_DEPTH), declared_type=MAIL_TYPE)
    assert samples.TITLE in text.content.decode()
    assert not text.flags


@pytest.mark.parametrize("nest", [nest_in_portfolios, nest_in_mails])
def test_attachment_beyond_the_depth_limit_is_flagged_and_counted(nest):
    data = nest(attachments.MAX_DEPTH + 1)
    text = derive_text(data, declared_type=MAIL_TYPE)
    assert text.flags == {Flag.INCOMPLETE}
    assert text.reason == "1 of 1 attachments are incomplete"
    results = derive_json(data, Asset.METADATA, declared_type=MAIL_TYPE)["attachments"]
    assert [result["status"] for result in results] == ["success"] * attachments.MAX_DEPTH + ["too-large"]


@pytest.mark.parametrize(
    ("limits", "statuses"),
    [({"byte_count": 50_000}, ["success", "too-large"]), ({"file_count": 1}, ["success"])],
)
def test_attachments_beyond_the_budget_are_flagged_and_counted(monkeypatch, limits, statuses):
    monkeypatch.setattr(input_document, "UnpackBudget", lambda: attachments.UnpackBudget(**limits))
    data = build_portfolio(
        {"a.pdf": samples.build_paper(), "b.pdf": samples.build_paper() + bytes(1_000_000)}
    )
    assert [result["status"] for result in derive_json(data, Asset.METADATA)["attachments"]] == statuses
    text = derive_text(data)
    assert text.reason == "1 of 2 attachments were not read"
    assert text.flags == {Flag.INCOMPLETE}


def test_line_end_hyphen_is_kept_if_no_attachment_is_typeset():
    mail = build_mail(("notes.txt", b"harbour har-\nbour"))
    assert "har-\nbour" in extract_text(mail.as_bytes(), declared_type="message/rfc822")
