import base64
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.monitoring.identifiers import AmbiguousIdentifier, NoSuchDocument, resolve_identifier
from blobproc_assets_tests.support.backends import run_command
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.indexed_documents import add_document, register_capture
from blobproc_assets_tests.web.client import create_client

SHA1, OTHER_SHA1 = "abcdef0123456789" + "1" * 24, "abcdef99" + "2" * 32
BASE32 = base64.b32encode(bytes.fromhex(SHA1)).decode()
URL = "https://www.example.org/papers/Caf%C3%A9%20Tides.pdf?b=2&a=1"
DOI = "10.5555/Tides(2020)1"


@pytest.fixture(scope="module")
def archive(shared_archive):
    add_document(shared_archive, "Tides", sha1=SHA1, url=URL, doi=DOI)
    add_document(shared_archive, "Dunes", sha1=OTHER_SHA1, url=URL.lower())
    register_capture(shared_archive, OTHER_SHA1, path="/data/2019/main.pdf")
    for path in ("docs/2020/main.pdf", "docs/my tides.pdf"):
        register_capture(shared_archive, SHA1, path=path)
    return shared_archive


@pytest.mark.parametrize(
    "identifier",
    [
        *(f" {SHA1.upper()}\n", SHA1[:12], f"{SHA1[:12]}…", f"sha1:{SHA1}", f"{SHA1}  paper.pdf"),
        *(BASE32, BASE32.lower(), f"sha1:{BASE32}", f"urn:sha1:{BASE32}", f"SHA-1:{SHA1[:8]}"),
        *(f"sandcrawler/text/ab/cd/{SHA1}.txt", f"spool/ab/cd/{SHA1[4:]}", f"http://host/documents/{SHA1}"),
        *(URL, f"<{URL}>", f"{URL}#page=2", URL.replace("https", "http"), URL.removeprefix("https://www.")),
        "//EXAMPLE.org:80/papers/Café Tides.pdf?b=2&a=1",
        URL.replace("%C3%A9", "%c3%a9").replace("Tides", "%54ides").replace("//", "//user:secret@"),
        f"https://web.archive.org/web/20200101000000id_/{URL}",
        *("docs/2020/main.pdf", "./docs//2020/main.pdf", "/home/me/docs/2020/main.pdf", "2020/main.pdf"),
        *("my tides.pdf", "'docs/my tides.pdf'", "file:///home/me/docs/my%20tides.pdf"),
        *(
            DOI,
            f"doi:{DOI.upper()}",
            f"DOI: {DOI}.",
            f"https://dx.doi.org/{quote(DOI, '')}",
            f"doi.org/{DOI}",
        ),
    ],
)
def test_spelling_resolves_to_its_document(archive, identifier):
    assert resolve_identifier(archive, identifier) == [SHA1]


@pytest.mark.parametrize("identifier", ["abcdef", "main.pdf"])
def test_ambiguous_identifier_lists_the_candidates(archive, identifier):
    with pytest.raises(AmbiguousIdentifier) as error_info:
        resolve_identifier(archive, identifier)
    assert f"{SHA1}  Tides" in str(error_info.value)
    assert f"{OTHER_SHA1}  Dunes" in str(error_info.value)


@pytest.mark.parametrize(
    "identifier",
    ["", "abc", "0" * 40, "2021/main.pdf", "http://docs/2020/main.pdf", "10.5555/other", "\udcff"],
)
def test_unknown_identifier_is_an_error(archive, identifier):
    with pytest.raises(NoSuchDocument):
        resolve_identifier(archive, identifier)


@given(
    st.lists(st.text() | st.sampled_from(["http://", "file://", "doi:", "sha1:", "[", "%", "/", "\0", ":"]))
)
def test_arbitrary_text_raises_only_no_such_document(archive, parts):
    with pytest.raises(NoSuchDocument):
        resolve_identifier(archive, "".join(parts) + "?")


@pytest.mark.parametrize("identifier", [SHA1[:12], f"sha1:{BASE32}", quote(URL, ""), quote(DOI)])
def test_document_routes_and_lookup_page_accept_the_spelling(archive, identifier):
    client = create_client(archive)
    assert client.get(f"/documents/{identifier}").json()["bibliographic_record"]["title"] == "Tides"
    assert "<title>Tides" in client.get(f"/documents/{identifier}/tei").text
    assert SHA1 in client.get(f"/lookup?q={identifier}").text


def test_only_the_command_identifies_a_local_file_by_its_content(installation, tmp_path, capsys):
    path = tmp_path / "renamed.pdf"
    path.write_bytes(b"content")
    add_document(installation, "Tides", sha1=compute_sha1(b"content"))
    assert "Title: Tides" in run_command(capsys, installation.settings.data_dir, {}, "show", path).stdout
    assert create_client(installation).get("/lookup", params={"q": str(path)}).status_code == 404
