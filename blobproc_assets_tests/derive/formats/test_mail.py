import base64
import time
from email.message import EmailMessage

import pytest

from blobproc_assets.models import MAIL_TYPE, Asset, Status
from blobproc_assets_tests.support.office_builder import build_mail
from blobproc_assets_tests.support.pdf_builder import derive_json, derive_text, extract_text


def extract_mail(data):
    return extract_text(data, declared_type=MAIL_TYPE).removesuffix("\n\f")


def build_alternatives(plain, html):
    message = EmailMessage()
    message.set_content(plain)
    message.add_alternative(html, subtype="html")
    return message.as_bytes()


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        pytest.param("\nLa marée monte à côté.".encode("cp1252"), "La marée monte à côté.", id="no-charset"),
        pytest.param(
            b"Content-Type: text/plain; charset=latin1\n\n\x805 \x96 net", "€5 – net", id="superset"
        ),
        pytest.param(b"Subject: =?iso-8859-1?Q?=805_net?= fee\n\n", "Subject: €5 net fee", id="encoded-word"),
        pytest.param(
            b"Subject: =?utf-8?Q?mar=C3?=\n =?utf-8?Q?=A9e?=\n\n", "Subject: marée", id="split-word"
        ),
        pytest.param("Subject: Größe\n\n".encode(), "Subject: Größe", id="raw-header"),
        pytest.param(
            b"Content-Type: text/plain; format=flowed; delsp=yes\n\nhar \nbour", "harbour", id="flowed"
        ),
        pytest.param(
            b"Content-Type: multipart/mixed; boundary=x\n\nLow water", "Low water", id="no-boundary"
        ),
        pytest.param(b"\xef\xbb\xbfSubject: Log\n\nLow", "Subject: Log\n\nLow", id="byte-order-mark"),
        pytest.param(build_alternatives("\n", "<p>Low water</p>"), "Low water", id="blank-alternative"),
        pytest.param(
            build_alternatives("Use HTML", "tide " * 9), "tide " * 8 + "tide", id="stub-alternative"
        ),
    ],
)
def test_mail_extracts_as_displayed(data, expected):
    assert extract_mail(data) == expected


def test_links_of_the_html_alternative_are_kept():
    data = build_alternatives("Tides", '<a href="https://example.org/t">Tides</a>')
    assert derive_json(data, Asset.WEBLINKS, declared_type=MAIL_TYPE) == ["https://example.org/t"]


def test_attached_mail_in_base64_is_read():
    headers = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
    assert "See the file." in extract_mail(headers + base64.encodebytes(build_mail().as_bytes()))


@pytest.mark.parametrize("prefix", [b"", b"Content-Type: message/rfc822\n\n"], ids=["direct", "forwarded"])
def test_long_address_list_takes_linear_time(prefix):
    addresses = ",\n ".join(f"=?utf-8?Q?Zo=C3=AB?= <u{index}@example.org>" for index in range(20_000))
    start_time = time.process_time()
    text = extract_mail(prefix + f"To: {addresses}\n\nLow water".encode())
    assert time.process_time() - start_time < 3
    assert text.count("Zoë <") == 20_000


@pytest.mark.parametrize(
    "level",
    ["Content-Type: message/rfc822\n\n", "Content-Type: multipart/mixed; boundary=b{0}x\n\n--b{0}x\n"],
)
def test_mail_beyond_the_depth_limit_is_too_large(level):
    text = derive_text("".join(map(level.format, range(1500))).encode(), declared_type=MAIL_TYPE)
    assert text.status is Status.TOO_LARGE
    assert "100 levels" in text.reason


def test_hidden_preview_text_is_dropped():
    data = b'Content-Type: text/html\n\n<div style="display:none">preview</div><p>body'
    assert extract_text(data, declared_type="message/rfc822") == "body\n\f"


def test_iso_2022_jp_body_has_the_windows_extensions():
    data = b"Content-Type: text/plain; charset=iso-2022-jp\n\n\x1b$B-!F|\x1b(I1\x1b(Ba"
    assert extract_text(data, declared_type="message/rfc822") == "①日ｱa\n\f"
