"""Which results a library upgrade outdates, and which of them a rollback restores."""

import io
from dataclasses import replace
from email.message import EmailMessage

import pytest
from PIL import Image

from blobproc_assets.catalog.derivatives import edit_documents
from blobproc_assets.catalog.selection import Selection, iter_selection
from blobproc_assets.derive import producers
from blobproc_assets.maintenance import reruns, rollbacks
from blobproc_assets.models import Asset
from blobproc_assets_tests.support import pipeline_driver, samples
from blobproc_assets_tests.support.pipeline_driver import create_writer

TEXT = Selection(Asset.TEXT)


def build_mail(attached_pdf):
    message = EmailMessage()
    message["From"], message["Subject"] = "sender@example.org", "Tide tables"
    message.set_content("See the attachment.")
    message.add_attachment(attached_pdf, "application", "pdf", filename="paper.pdf")
    return message.as_bytes()


@pytest.fixture
def sha1_by_format(installation):
    documents = {
        "pdf": samples.build_paper(page_count=1),
        "broken-pdf": b"%PDF-1.4 no objects\n%%EOF\n",
        "rtf": rb"{\rtf1\ansi The tide rises twice a day.\par}",
        "html": b"<html><body><p>The tide rises twice a day.</p></body></html>",
        "mail-with-pdf": build_mail(samples.build_paper(1, page_count=1)),
    }
    media_types = {"html": "text/html", "mail-with-pdf": "message/rfc822"}
    sha1s = {
        name: pipeline_driver.receive_document(installation, data, declared_type=media_types.get(name, ""))
        for name, data in documents.items()
    }
    pipeline_driver.finish_documents(installation, *sha1s.values())
    return sha1s


def rewrite_producers(installation, sha1_by_format, old, new):
    with edit_documents(installation.catalog, list(sha1_by_format.values())) as editor:
        for row in [document.get_derivative(Asset.TEXT) for document in editor.documents.values()]:
            producer, version = row.producer.replace(old, new), row.producer_version.replace(old, new)
            editor.put(replace(row, producer=producer, producer_version=version))


def downgrade_results(installation, sha1_by_format, library):
    rewrite_producers(installation, sha1_by_format, producers.format_library(library), f"{library}/0.0")


def list_outdated_formats(installation, sha1_by_format):
    selection = reruns.select_outdated(
        installation.catalog, TEXT, reruns.get_current_version(installation, Asset.TEXT)
    )
    outdated_sha1s = set(iter_selection(installation.catalog, selection))
    return {name for name, sha1 in sha1_by_format.items() if sha1 in outdated_sha1s}


def rerun_text(installation):
    reruns.run_rerun(installation, TEXT, "test", create_writer(installation), lambda _: None, 5, print)


@pytest.mark.parametrize(
    ("library", "expected_formats"),
    [
        ("pymupdf", {"pdf", "broken-pdf", "mail-with-pdf"}),
        ("firecrawl-anydoc", {"rtf"}),
        ("lxml", {"html", "mail-with-pdf"}),
        ("pillow", set()),
    ],
)
def test_upgrade_outdates_only_the_formats_that_the_library_read(
    installation, sha1_by_format, library, expected_formats
):
    downgrade_results(installation, sha1_by_format, library)
    assert list_outdated_formats(installation, sha1_by_format) == expected_formats
    rerun_text(installation)
    assert list_outdated_formats(installation, sha1_by_format) == set()


def test_html_result_that_names_pymupdf_is_outdated_once(installation, sha1_by_format):
    """Version 1.0.0 named PyMuPDF in every version, so that one does not identify the reader."""
    sha1 = sha1_by_format["html"]
    version = f"{producers.format_producer(Asset.TEXT)} pymupdf/2.2"
    with edit_documents(installation.catalog, [sha1]) as editor:
        row = editor.documents[sha1].get_derivative(Asset.TEXT)
        editor.put(replace(row, producer=f"{version} html-text/0.7.1", producer_version=version))
    assert list_outdated_formats(installation, sha1_by_format) == {"html"}
    rerun_text(installation)
    assert "pymupdf" not in pipeline_driver.load_derivative(installation, sha1, "text").producer


def test_rollback_restores_every_format_of_the_last_rerun(installation, sha1_by_format):
    rewrite_producers(installation, sha1_by_format, producers.format_producer(Asset.TEXT), "blobproc-text/0")
    rerun_text(installation)
    assert rollbacks.roll_back(installation, TEXT, lambda _: None)["restored"] == 4


def test_rollback_skips_results_of_an_earlier_upgrade(installation, sha1_by_format, monkeypatch):
    downgrade_results(installation, sha1_by_format, "firecrawl-anydoc")
    with monkeypatch.context() as patch:
        patch.setattr(producers, "get_full_producer_version", lambda asset: "earlier library versions")
        rerun_text(installation)
    downgrade_results(installation, sha1_by_format, "pymupdf")
    rerun_text(installation)
    rollbacks.roll_back(installation, TEXT, lambda _: None)
    assert list_outdated_formats(installation, sha1_by_format) == {"pdf", "mail-with-pdf"}


def test_image_producer_names_pillow_only(create_installation):
    Image.new("L", (40, 40), "white").save(png := io.BytesIO(), "PNG")
    installation = create_installation({"ocr.enabled": False})
    (sha1,) = pipeline_driver.process_documents(installation, png.getvalue())
    producer = pipeline_driver.load_derivative(installation, sha1, "text").producer
    assert producer.split()[1:] == [producers.format_library("pillow")]


@pytest.mark.parametrize("library", producers.READER_LIBRARIES)
def test_version_of_an_unknown_reader_is_outdated_by_any_library(library):
    version = producers.get_producer_version(Asset.TEXT, producers.format_producer(Asset.TEXT))
    assert producers.is_current(Asset.TEXT, version)
    assert not producers.is_current(
        Asset.TEXT, version.replace(producers.format_library(library), f"{library}/0.0")
    )
