import csv
import io
import json
from functools import partial

import pytest

from blobproc_assets.cli import run_summary
from blobproc_assets.models import Asset, Status
from blobproc_assets_tests.support import office_builder, samples, warc_builder
from blobproc_assets_tests.support.backends import run_command
from blobproc_assets_tests.support.catalog_factory import generate_sha1s, insert_documents
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.web.client import create_client


@pytest.fixture
def run(installation, capsys, monkeypatch):
    monkeypatch.setattr("blobproc_assets.cli.configure_logging", lambda *_, **__: None)
    return partial(run_command, capsys, installation.settings.data_dir)


def insert_failure(installation, reason):
    return insert_documents(
        installation, generate_sha1s(1), text={"status": Status.BAD_PDF, "reason": reason}
    )


def parse_lines(text):
    return list(map(json.loads, text.splitlines()))


@pytest.mark.parametrize(
    ("reason", "expected_cell"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ('a;-2,"b"', 'a;\'-2,"b"'),
        ("a\r\n=b\x1b", "a\ufffd\ufffd=b\ufffd"),
    ],
)
def test_csv_cell_is_never_a_formula(run, installation, reason, expected_cell):
    insert_failure(installation, reason)
    [row] = csv.DictReader(io.StringIO(run({}, "list", "--failed", "--csv").stdout))
    assert row["reason"] == expected_cell


@pytest.mark.parametrize("arguments", [["--failed"], ["--group-by=reason"], ["--group-by=host"]])
def test_text_has_the_reason_and_remedy_without_control_characters(run, installation, arguments):
    insert_failure(installation, "crashed\x1b[J\nforged\u202e")
    output = run({}, "list", *arguments).stdout
    assert "crashed\ufffd[J\ufffdforged\ufffd" in output
    assert "`blobproc retry`" in output


def test_show_prints_a_shared_failure_once(run, installation):
    row = {"status": Status.BAD_PDF, "reason": "no trailer"}
    [sha1] = insert_documents(installation, generate_sha1s(1), text=row, tei=row)
    output = run({}, "show", sha1).stdout
    assert "text, tei: bad-pdf (no trailer)" in output
    assert output.count("`blobproc retry`") == 1


@pytest.mark.parametrize(
    ("content", "expected_text"), [(b"", "it is empty"), (b"new", "`blobproc run` adds")]
)
def test_show_says_that_a_local_file_is_not_archived(run, installation, tmp_path, content, expected_text):
    insert_documents(installation, generate_sha1s(1))
    (path := tmp_path / "new.pdf").write_bytes(content)
    assert expected_text in run({}, "show", path).stderr


def test_state_given_as_a_status_names_the_right_filter(run, installation):
    insert_documents(installation, generate_sha1s(1))
    assert "use --failed" in run({}, "list", "--status", "failed").stderr


def test_json_lines_keep_the_reason_intact(run, installation):
    [sha1] = insert_failure(installation, "crashed\x1b\x9b")
    [entry] = parse_lines(run({}, "list", "--failed", "--json").stdout)
    expected_fields = {
        "sha1": sha1,
        "url": "",
        "asset": "text",
        "status": "bad-pdf",
        "reason": "crashed\x1b\x9b",
    }
    assert expected_fields.items() <= entry.items()


def test_changes_resume_after_a_cursor(run, installation):
    insert_documents(installation, generate_sha1s(2))
    first_changes = parse_lines(run({}, "changes", "--json", "--limit=3").stdout)
    later_changes = parse_lines(run({}, "changes", "--json", "--after", first_changes[-1]["cursor"]).stdout)
    assert first_changes + later_changes == parse_lines(run({}, "changes", "--json").stdout)
    assert len(later_changes) == 2 * len(Asset) - 3
    assert run({}, "changes", "--after=yesterday").exit_code == 1


def test_run_names_failed_files_but_not_inapplicable_assets(run, installation, tmp_path, monkeypatch):
    monkeypatch.setattr(run_summary, "MAX_LISTED_FAILURES", 1)
    (directory := tmp_path / "papers").mkdir()
    word_file = office_builder.build_docx(office_builder.format_paragraph("Tides"))
    (directory / "notes.docx").write_bytes(word_file)
    for number in range(2):
        (directory / f"login{number}.pdf").write_bytes(samples.build_html_page() + b" " * number)
    output = run({}, "run", directory, "-w", 1).stdout
    assert f"2 documents failed:\n  {directory}/login" in output
    assert "not-pdf: the file is an HTML page, not a PDF\n  and 1 more" in output
    assert f"The output is in {installation.settings.data_dir}/store" in output
    assert f"blobproc list --failed --data-dir {installation.settings.data_dir}" in output
    assert "2 not-pdf, 1 not-applicable" in output
    assert "2 not-pdf, 1 not-applicable" in run({}, "status").stdout
    assert "not-pdf" not in run({}, "show", compute_sha1(word_file)).stdout
    client = create_client(installation)
    assert "badge failed" not in client.get("/lookup", params={"q": compute_sha1(word_file)}).text
    assert compute_sha1(word_file) not in client.get("/lookup?failed=true").text
    headers = client.get(f"/documents/{compute_sha1(word_file)}/pdf").headers
    assert headers["Content-Type"].endswith("wordprocessingml.document")
    assert headers["Content-Disposition"].endswith('.docx"')


def test_wait_that_ended_a_run_is_listed_with_its_cause(run, tmp_path):
    (path := tmp_path / "scan.pdf").write_bytes(samples.build_scan())
    run({"ocr.languages": "xyz"}, "run", path, "--only=text", "-w", 1)
    [entry] = parse_lines(run({}, "list", "--asset=text", "--json").stdout)
    assert "tesseract" in entry["reason"].lower()


def test_import_lists_urls_that_are_labelled_pdf_and_are_not(run, installation, tmp_path, monkeypatch):
    monkeypatch.setattr("blobproc_assets.importers.recorder.MAX_MISLABELLED", 3)
    page, html_header = samples.build_html_page(), "Content-Type: text/html"
    warc = warc_builder.gzip_records(
        warc_builder.build_response("http://a/index.html", page, html_header),
        warc_builder.build_response("http://a/by-type", page),
        warc_builder.build_response("http://a/by-name.PDF?x=1", page, html_header),
        warc_builder.build_response("http://a/empty", b""),
        warc_builder.build_response("http://a/over-the-limit", page),
    )
    report = warc_builder.run_import(installation, warc_builder.write_file(tmp_path / "a.warc.gz", warc))
    expected_urls = ["http://a/by-type", "http://a/by-name.PDF?x=1", "http://a/empty"]
    assert [skip.where for skip in report.mislabelled] == expected_urls
    output = run({}, "imports", report.id).stdout
    assert "Labelled as PDF, but not a PDF: 4\n  http://a/by-type  (the content is text/html" in output
    assert "and 1 more" in output
