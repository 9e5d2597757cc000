import json
import os
import secrets
from contextlib import suppress
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.catalog import documents, queue, tika_tasks
from blobproc_assets.catalog.tika_tasks import Stage
from blobproc_assets.documents import takedown
from blobproc_assets.errors import InputError, SettingError
from blobproc_assets.models import Lane
from blobproc_assets.settings.loading import load_settings
from blobproc_assets.settings.tika import TikaSettings
from blobproc_assets.store.layout import Location
from blobproc_assets.store.s3 import S3Store, create_s3_client
from blobproc_assets.tika import tuples
from blobproc_assets.tika.pipes import Pipes
from blobproc_assets_tests.support import executables, pipeline_driver, samples
from blobproc_assets_tests.support.cli_runner import compute_sha1

SETTINGS = TikaSettings(fetchers="in=/in", emitters="out=/out")


def build_tuple(key, **fields):
    return {"fetcher": "in", "fetchKey": key, "emitter": "out", **fields}


@pytest.fixture
def input_directory(tmp_path):
    (directory := tmp_path / "in").mkdir()
    (directory / "a.txt").write_text("Plain words")
    return directory


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def create_tika_installation(create_installation, input_directory, output_directory):
    return lambda **flags: create_installation(
        {"tika.fetchers": f"in={input_directory}", "tika.emitters": f"out={output_directory}", **flags}
    )


def enqueue_tuples(installation, *requests):
    parsed = tuples.parse_tuples(json.dumps(requests).encode(), installation.settings.tika)
    assert tika_tasks.add_tasks(installation.catalog, [item.to_json() for item in parsed], 100) is None


def process_due_tasks(installation):
    tika_tasks.make_open_tasks_due(installation.catalog)
    Pipes(installation).process_tasks()


def run_tuples(installation, *requests):
    """Process `requests` to completion. Return the failure reasons by fetch key."""
    enqueue_tuples(installation, *requests)
    process_due_tasks(installation)
    pipeline_driver.finish_documents(
        installation, *(item.sha1 for item in queue.peek_queue(installation.catalog, Lane.LOCAL, 100))
    )
    process_due_tasks(installation)
    failures = tika_tasks.list_latest_failures(installation.catalog, 100)
    return {json.loads(task.request)["fetchKey"]: task.reason for task in failures}


def read_emitted(path):
    (metadata,) = json.loads(path.read_bytes())
    return metadata


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_tuple_is_archived_and_emitted(
    create_tika_installation, request, input_directory, output_directory, database
):
    installation = create_tika_installation(
        catalog_url=request.getfixturevalue("postgres_url") if database == "postgres" else ""
    )
    (input_directory / "paper.pdf").write_bytes(samples.build_paper())
    failures = run_tuples(
        installation, build_tuple("paper.pdf", emitKey="x/y", metadata={"language": ["a", "b"]})
    )
    assert failures == {}
    metadata = read_emitted(output_directory / "x/y.json")
    assert samples.AUTHORS in metadata["X-TIKA:content"]
    assert metadata["xmpTPg:NPages"] == "2"
    assert metadata["language"] == ["a", "b"]
    sha1 = compute_sha1(samples.build_paper())
    assert pipeline_driver.read_stored(installation, sha1, "thumbnail")
    assert documents.load_captures(installation.catalog, [sha1])[sha1][0].record_id == "in:paper.pdf"
    assert not any(tika_tasks.count_by_stage(installation.catalog).values())


@pytest.mark.parametrize("assets", ["all", "text"])
def test_markdown_handler_emits_the_asset_unless_disabled(
    create_tika_installation, input_directory, output_directory, assets
):
    (input_directory / "a.html").write_text("<h2>Tides</h2>")
    installation = create_tika_installation(**{"processing.assets": assets})
    failures = run_tuples(installation, build_tuple("a.html", handlerConfig={"type": "MARKDOWN"}))
    if assets == "all":
        assert read_emitted(output_directory / "a.html.json")["X-TIKA:content"] == "## Tides\n"
    else:
        assert "markdown is disabled" in failures["a.html"]


def test_tuple_options_are_applied(create_tika_installation, input_directory, output_directory):
    (input_directory / "locked.pdf").write_bytes(samples.build_encrypted_pdf())
    (input_directory / "empty.pdf").touch()
    context = {"org.apache.tika.pipes.HandlerConfig": {"type": "XML"}}
    failures = run_tuples(
        create_tika_installation(),
        build_tuple("a.txt", emitKey="range", fetchRangeStart=6, fetchRangeEnd=9),
        build_tuple("a.txt", emitKey="two", handlerConfig={"type": "text", "writeLimit": 5}),
        build_tuple(
            "a.txt", emitKey="three", id="3", parseContext=context, fetchRangeStart=-1, fetchRangeEnd=-1
        ),
        build_tuple("locked.pdf", emitKey=""),
        build_tuple("locked.pdf", emitKey="skipped", onParseException="SKIP"),
        build_tuple("absent.pdf"),
        build_tuple("empty.pdf"),
    )
    assert read_emitted(output_directory / "range.json")["X-TIKA:content"].strip() == "word"
    assert read_emitted(output_directory / "two.json")["X-TIKA:content"] == "Plain"
    assert "<p>Plain words</p>" in read_emitted(output_directory / "three.json")["X-TIKA:content"]
    assert (
        "encrypted"
        in read_emitted(output_directory / "locked.pdf.json")["X-TIKA:EXCEPTION:container_exception"]
    )
    assert len(list(output_directory.iterdir())) == 4
    assert failures.keys() == {"locked.pdf", "absent.pdf", "empty.pdf"}


@pytest.mark.parametrize("has_ocr", [True, False])
def test_scan_waits_for_ocr_only_if_ocr_is_enabled(
    create_tika_installation, input_directory, output_directory, has_ocr
):
    executables.require_executable("tesseract")
    (input_directory / "scan.pdf").write_bytes(samples.build_scan())
    enqueue_tuples(
        installation := create_tika_installation(**{"ocr.enabled": has_ocr}), build_tuple("scan.pdf")
    )
    process_due_tasks(installation)
    pipeline_driver.finish_documents(
        create_tika_installation(**{"ocr.enabled": False}), compute_sha1(samples.build_scan())
    )
    process_due_tasks(installation)
    if has_ocr:
        assert not output_directory.exists()
        pipeline_driver.finish_documents(installation, compute_sha1(samples.build_scan()))
        process_due_tasks(installation)
    metadata = read_emitted(output_directory / "scan.pdf.json")
    assert ("harbour" in metadata.get("X-TIKA:content", "")) == has_ocr
    assert ("X-TIKA:EXCEPTION:warn" in metadata) != has_ocr


def test_symlinks_cannot_escape_endpoint_root(
    create_tika_installation, tmp_path, input_directory, output_directory
):
    (outside_directory := tmp_path / "in-private").mkdir()
    (outside_directory / "secret.txt").write_text("secret")
    output_directory.mkdir()
    for root in (input_directory, output_directory):
        (root / "directory").symlink_to(outside_directory)
        (root / "file.json").symlink_to(outside_directory / "secret.txt")
    (input_directory / "inner.txt").symlink_to("a.txt")
    (input_directory / "loop").symlink_to("loop")
    os.mkfifo(input_directory / "pipe")
    rejected_keys = ["directory/secret.txt", "file.json", "loop", "pipe"]
    failures = run_tuples(
        create_tika_installation(**{"tika.on_exists": "replace"}),
        *map(build_tuple, [*rejected_keys, "inner.txt"]),
        build_tuple("a.txt", emitKey="directory/new"),
        build_tuple("./a.txt", emitKey="file"),
    )
    assert failures.keys() == {*rejected_keys, "a.txt", "./a.txt"}
    assert [(path.name, path.read_text()) for path in outside_directory.iterdir()] == [
        ("secret.txt", "secret")
    ]
    assert sorted(path.name for path in output_directory.iterdir()) == [
        "directory",
        "file.json",
        "inner.txt.json",
    ]


@pytest.mark.parametrize(
    ("on_exists", "is_kept", "failure_count"), [("", 1, 1), ("skip", 1, 0), ("replace", 0, 0)]
)
def test_existing_output_follows_on_exists_setting(
    create_tika_installation, output_directory, on_exists, is_kept, failure_count
):
    installation = create_tika_installation(**{"tika.on_exists": on_exists})
    assert not run_tuples(installation, build_tuple("a.txt"))
    assert not run_tuples(installation, build_tuple("a.txt"))
    (output_directory / "a.txt.json").write_text("mine")
    assert len(run_tuples(installation, build_tuple("a.txt"))) == failure_count
    assert ((output_directory / "a.txt.json").read_text() == "mine") == is_kept


def test_tuples_survive_fetcher_and_emitter_outages(
    create_tika_installation, input_directory, output_directory
):
    installation, moved_directory = (
        create_tika_installation(),
        input_directory.rename(input_directory.with_name("away")),
    )
    output_directory.touch()
    assert not run_tuples(installation, build_tuple("a.txt"))
    assert "create or mount" in tika_tasks.list_deferral_reasons(installation.catalog)[0]
    moved_directory.rename(input_directory)
    assert not run_tuples(installation)
    assert tika_tasks.count_by_stage(installation.catalog)[Stage.EMITTING] == 1
    output_directory.unlink()
    process_due_tasks(installation)
    assert "Plain words" in read_emitted(output_directory / "a.txt.json")["X-TIKA:content"]


def test_tuple_fails_if_attachments_exceed_max_embedded_resources(create_tika_installation, input_directory):
    mail = EmailMessage()
    mail.add_attachment("Attached text", filename="a.txt")
    (input_directory / "a.eml").write_bytes(bytes(mail))
    config = {"maxEmbeddedResources": 0, "parseMode": "RMETA"}
    requests = [build_tuple(key, handlerConfig=config) for key in ("a.eml", "a.txt")]
    failures = run_tuples(create_tika_installation(), *requests)
    assert failures.keys() == {"a.eml"}
    assert "maxEmbeddedResources" in failures["a.eml"]


def test_deleted_document_is_not_emitted(create_tika_installation, output_directory):
    takedown.forget_document(installation := create_tika_installation(), compute_sha1(b"Plain words"))
    assert "blobproc forget" in run_tuples(installation, build_tuple("a.txt"))["a.txt"]
    assert not output_directory.exists()


def test_s3_endpoints_fetch_and_emit(create_installation, seaweedfs, s3_flags):
    store, bucket, prefix = S3Store(create_s3_client(seaweedfs.settings)), "sandcrawler", secrets.token_hex(4)
    store.create_buckets([bucket])
    store.put(Location(bucket, f"{prefix}/in/a.txt"), b"Plain words")
    endpoints = {
        "tika.fetchers": f"in=s3://{bucket}/{prefix}/in/",
        "tika.emitters": f"out=s3://{bucket}/{prefix}",
    }
    installation = create_installation({"store": "folder", **s3_flags, **endpoints})
    requests = (
        build_tuple("a.txt", fetchRangeStart=6, fetchRangeEnd=9),
        build_tuple("absent"),
        build_tuple("..\\in\\a.txt"),
    )
    assert run_tuples(installation, *requests).keys() == {"absent", "..\\in\\a.txt"}
    (metadata,) = json.loads(store.get(Location(bucket, f"{prefix}/a.txt.json")))
    assert metadata["X-TIKA:content"].strip() == "word"


def test_run_processes_tuples_queued_by_serve(blobproc, input_directory, output_directory):
    blobproc.flags += [
        "--tika-fetchers",
        f"in={input_directory}",
        "--tika-emitters",
        f"out={output_directory}",
        "-w",
        1,
    ]
    with blobproc.start_service("serve", "--tika-queue-size", 2) as receiver:
        post = receiver.client.post
        assert (
            post("/async", json=[build_tuple("a.txt"), build_tuple("b", fetcher="other")]).status_code == 400
        )
        assert post("/async", json=[build_tuple("a.txt")]).json() == {"status": "ok", "added": 1}
        throttled_body = post("/async", json=[build_tuple("b"), build_tuple("c")]).json()
        assert throttled_body["status"] == "throttled"
        assert throttled_body["capacity"] == 1
        assert receiver.client.get("/async").json()["fetching"] == 1
        receiver.process.kill()
    blobproc("run")
    assert "Plain words" in read_emitted(output_directory / "a.txt.json")["X-TIKA:content"]


@pytest.mark.parametrize(
    ("body", "expected_error"),
    [
        ({"tuples": []}, "JSON array"),
        ([{"fetcher": "in", "emitter": "out"}], "tuple 1: fetchKey"),
        ([build_tuple("a"), build_tuple("../a")], "tuple 2: fetchKey"),
        ([build_tuple("/etc/a")], "relative to the root"),
        ([build_tuple("a", emitKey="b/../../c")], "emitKey"),
        ([build_tuple("a\0")], "relative to the root"),
        ([build_tuple("a", fetchRangeStart=5)], "both"),
        ([build_tuple("a", emitter="other")], "unknown emitter 'other'"),
        ([build_tuple("a", handlerConfig={"type": "pdf"})], "unknown handler"),
        (
            [build_tuple("a", embeddedDocumentBytesConfig={})],
            "embeddedDocumentBytesConfig: this field is not",
        ),
        ([build_tuple("a", parseContext={"PDFParserConfig": {}})], "parseContext supports only"),
    ],
)
def test_invalid_tuple_is_rejected_with_cause(body, expected_error):
    with pytest.raises(InputError, match=expected_error):
        tuples.parse_tuples(json.dumps(body).encode(), SETTINGS)


_FIELDS = st.sampled_from(
    [field.alias for field in tuples.FetchEmit.model_fields.values()] + ["parseContext"]
)
_VALUES = st.recursive(
    st.none() | st.integers() | st.text("a./"), lambda values: st.dictionaries(_FIELDS, values, max_size=2)
)


@given(st.dictionaries(_FIELDS, _VALUES, max_size=2))
def test_accepted_tuple_round_trips_through_json(fields):
    with suppress(InputError):
        (parsed,) = tuples.parse_tuples(json.dumps([build_tuple("a") | fields]).encode(), SETTINGS)
        assert tuples.FetchEmit.model_validate_json(parsed.to_json()) == parsed
        assert os.path.normpath(f"/root/{parsed.emit_key}").startswith("/root/")


@pytest.mark.parametrize("value", ["/data", "in=", "in=http://host/", "in=/a,in=/b", "in=s3://"])
def test_invalid_endpoint_setting_is_rejected(value):
    with pytest.raises(SettingError, match="NAME=PATH"):
        load_settings({"tika.fetchers": value, "tika.emitters": "out=/out"})
