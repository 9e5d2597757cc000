"""Commits documents with a given record and text, without a parser."""

from html import escape

from blobproc_assets.catalog import documents
from blobproc_assets.catalog.derivatives import edit_documents
from blobproc_assets.models import Asset, Capture, Derivative, Priority, Receipt, Status
from blobproc_assets.pipeline.results import store_derivative
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.pipeline_driver import create_writer

_TEI = """<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><fileDesc><titleStmt><title>{title}</title>
</titleStmt><sourceDesc><biblStruct><analytic><author><persName>{author}</persName></author></analytic>
<idno type="DOI">{doi}</idno></biblStruct></sourceDesc></fileDesc>
<profileDesc><abstract>{abstract}</abstract></profileDesc></teiHeader></TEI>"""


def build_tei(title, author="", doi="", abstract=""):
    fields = {"title": title, "author": author, "doi": doi, "abstract": abstract}
    return _TEI.format(**{name: escape(value) for name, value in fields.items()}).encode()


def register_capture(installation, sha1, url="", path=""):
    receipt = Receipt(sha1, 10, Capture("files", url, record_id=path), Priority.LIVE)
    documents.register_receipts(installation.catalog, [receipt])


def commit_derivative(installation, sha1, asset, content, producer="test/1", **figures):
    derivative = Derivative(asset, Status.SUCCESS, producer, content, figures=figures)
    with edit_documents(installation.catalog, [sha1]) as editor:
        old_row = editor.documents[sha1].get_derivative(asset)
        result = store_derivative(create_writer(installation), old_row, derivative, producer)
        editor.put(result.row, result.json, result.excerpt)


def add_document(installation, title, *, text="", url="", path="", sha1=None, **header):
    """Return the SHA1, which by default depends on the other arguments."""
    sha1 = sha1 or compute_sha1(repr([title, text, url, path, header]).encode())
    installation.store.create_buckets(installation.layout.buckets)
    register_capture(installation, sha1, url, path)
    commit_derivative(installation, sha1, Asset.TEI, build_tei(title, **header))
    if text:
        commit_derivative(installation, sha1, Asset.TEXT, text.encode())
    return sha1
