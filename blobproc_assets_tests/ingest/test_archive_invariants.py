"""Interleaves operations, damage and crashes, and checks after each step that nothing is lost or retained.

Set BLOBPROC_TEST_STATEFUL_EXAMPLES to run more scenarios than CI does.
"""

import itertools
import os
import shutil
import uuid
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from blobproc_assets.catalog import derivatives, documents
from blobproc_assets.catalog.selection import Selection
from blobproc_assets.documents import takedown
from blobproc_assets.ingest import file_import, registration
from blobproc_assets.ingest.spool_writer import ingest_stream
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance import reruns, takedown_cleanup
from blobproc_assets.maintenance.verification import build_selections, verify_objects
from blobproc_assets.models import Asset, Capture, Priority, Status
from blobproc_assets.settings.loading import load_settings
from blobproc_assets.store_binding import check_store
from blobproc_assets_tests.support import pipeline_driver
from blobproc_assets_tests.support.cli_runner import compute_sha1
from blobproc_assets_tests.support.crash_injector import CrashInjector
from blobproc_assets_tests.support.pdf_builder import build_page_pdf
from blobproc_assets_tests.support.pipeline_driver import create_writer
from blobproc_assets_tests.support.warc_builder import build_response, gzip_records, run_import, write_file

EXAMPLE_COUNT = int(os.environ.get("BLOBPROC_TEST_STATEFUL_EXAMPLES", "8"))
STEP_COUNT = 30

CONTENTS = [build_page_pdf((72, 100, f"Tide table of harbour {number}")) for number in range(4)]
SHA1S = list(map(compute_sha1, CONTENTS))
UNDAMAGED_INDEX = 0
"""Never damaged or forgotten, since a store that lacks every known object is refused as the wrong one."""

indexes = st.integers(1, len(CONTENTS) - 1)
crash_points = st.none() | st.integers(0, 8) | st.integers(0, 30)


def get_url(index):
    return f"https://example.org/harbour-{index}.pdf"


def read_file(path):
    return path.read_bytes() if path.exists() else None


class NoExternalState:
    """The machine runs neither Dagster nor exports."""

    def release_partition(self, sha1):
        return True

    def purge_history(self, targets):
        pass


class ArchiveMachine(RuleBasedStateMachine):
    def __init__(self, directory, flags):
        super().__init__()
        self.directory = directory
        flags = flags | {"data_dir": directory / "data", "processing.settle": "0", "processing.workers": 1}
        self.archive = Installation(load_settings(flags))
        self.other_process = Installation(self.archive.settings)
        self.archive.create_directories()
        check_store(self.archive)
        self.injector = CrashInjector(self.archive)
        self.acknowledged = set()
        """Indexes of the documents of which the archive owes an intact copy."""
        self.forgotten_sha1s = set()
        self.pointer_indexes = set()

    @initialize(index=indexes)
    def process_first_documents(self, index):
        pipeline_driver.process_documents(self.archive, CONTENTS[UNDAMAGED_INDEX], CONTENTS[index])
        self.acknowledged |= {UNDAMAGED_INDEX, index}

    @rule(index=indexes, crash_point=st.sampled_from([None, None, 1]))
    def upload(self, index, crash_point):
        with self.injector.crash_after(crash_point):
            ingest_stream(
                self.archive.spool, [CONTENTS[index]], Capture("upload", get_url(index)), Priority.LIVE
            )
            self.acknowledge(index)

    @rule(index=indexes, crash_point=crash_points)
    def run_on_file(self, index, crash_point):
        source = self.write_source(index)
        with self.injector.crash_after(crash_point):
            file_import.import_files(self.archive, [source], "files")
            self.acknowledge(index)
            self.drain()
        assert source.exists()

    @rule(index=indexes, delete_source=st.booleans(), crash_point=crash_points)
    def import_file(self, index, delete_source, crash_point):
        source = self.write_source(index)
        with self.injector.crash_after(crash_point):
            report = run_import(self.archive, source, delete_source=delete_source)
            self.acknowledge(index)
            assert report.deleted == (delete_source and SHA1S[index] not in self.forgotten_sha1s)
        if not source.exists():
            assert self.read_stored_original(index) == CONTENTS[index]
            self.acknowledge(index)

    @rule(index=indexes, crash_point=crash_points)
    def import_warc(self, index, crash_point):
        warc = write_file(
            self.get_warc_path(index), gzip_records(build_response(get_url(index), CONTENTS[index]))
        )
        keep_pointers = not self.archive.settings.catalog_url  # a cluster refuses pointers
        self.pointer_indexes |= {index} if keep_pointers else set()
        with self.injector.crash_after(crash_point):
            run_import(self.archive, warc, keep_pointers=keep_pointers, again=True)
            self.acknowledge(index)

    @rule(crash_point=crash_points)
    def register_uploads(self, crash_point):
        with self.injector.crash_after(crash_point):
            registration.register_receipts(self.archive)

    @rule(crash_point=crash_points)
    def run(self, crash_point):
        with self.injector.crash_after(crash_point):
            self.drain()

    @rule(crash_point=crash_points)
    def rerun(self, crash_point):
        with derivatives.edit_documents(self.archive.catalog, SHA1S) as editor:
            for text in (document.get_derivative(Asset.TEXT) for document in editor.documents.values()):
                if text.status is Status.SUCCESS:
                    editor.put(replace(text, producer="blobproc-text/0", producer_version="blobproc-text/0"))
        with self.injector.crash_after(crash_point):
            reruns.run_rerun(
                self.archive,
                Selection(Asset.TEXT),
                "test",
                create_writer(self.archive),
                lambda _: None,
                0,
                lambda _: None,
            )

    @rule(crash_point=crash_points)
    def verify_store(self, crash_point):
        with self.injector.crash_after(crash_point):
            verify_objects(self.archive, build_selections((), Selection(Asset.PDF)))

    @rule(index=indexes, kind=st.sampled_from(["delete", "alter", "delete WARC"]), is_resent=st.booleans())
    def damage_original(self, index, kind, is_resent):
        location = self.archive.layout.locate(Asset.PDF, SHA1S[index])
        if kind == "delete WARC":
            self.get_warc_path(index).unlink(missing_ok=True)
            self.pointer_indexes.discard(index)
        elif kind == "delete":
            self.archive.store.delete(location)
        elif self.read_stored_original(index):
            self.archive.store.put(location, CONTENTS[index][:-8] + b"altered!")
        if not self.has_intact_copy(index):
            self.acknowledged.discard(index)
        if is_resent:
            self.upload(index, None)

    @rule(crash_point=crash_points)
    def forget(self, crash_point):
        """Forget only the last document, so that the other rules can still store the rest."""
        with self.injector.crash_after(crash_point):
            takedown.forget_document(self.archive, SHA1S[-1])
            self.complete_takedowns()
        self.complete_takedowns()
        if documents.find_tombstoned(self.archive.catalog, SHA1S[-1:]):
            self.forgotten_sha1s.add(SHA1S[-1])
            self.acknowledged.discard(len(SHA1S) - 1)
        else:
            assert self.injector.has_crashed

    @rule(put_number=st.integers(1, 4), crash_point=st.integers(1, 8) | st.none())
    def forget_during_a_run(self, put_number, crash_point):
        """Another process forgets a new document just before one of its puts. Then the run may crash."""
        content = build_page_pdf((72, 100, f"Withdrawn notice {len(self.forgotten_sha1s)}"))
        capture = Capture("upload", "https://example.org/withdrawn.pdf")
        sha1 = ingest_stream(self.archive.spool, [content], capture, Priority.LIVE).sha1
        store, put_numbers = self.archive.store, itertools.count(1)

        def wrap_put(put):
            def forget_then_put(location, source):
                if sha1 in location.key and next(put_numbers) == put_number:
                    takedown.forget_document(self.other_process, sha1)
                    self.injector.schedule_crash(crash_point)
                put(location, source)

            return forget_then_put

        with pytest.MonkeyPatch.context() as patch, self.injector.crash_after(None):
            patch.setattr(store, "put", wrap_put(store.put))
            patch.setattr(store, "put_file", wrap_put(store.put_file))
            registration.register_receipts(self.archive)
            pipeline_driver.finish_documents(self.archive, sha1, *SHA1S)
        self.complete_takedowns()
        self.forgotten_sha1s.add(sha1)

    @invariant()
    def check_acknowledged_originals_survive(self):
        assert [index for index in self.acknowledged if not self.has_intact_copy(index)] == []

    @invariant()
    def check_forgotten_content_is_deleted(self):
        layout = self.archive.layout
        keys = {key for bucket in layout.buckets for key, _ in self.archive.store.list(bucket, "")}
        for sha1 in self.forgotten_sha1s:
            assert {key for key in keys if sha1 in key} <= {layout.locate_tombstone(sha1).key}
            assert derivatives.load_document(self.archive.catalog, sha1) is None
            assert documents.load_captures(self.archive.catalog, [sha1]) == {sha1: []}

    @rule()
    def check_complete_run_empties_spool(self):
        self.drain()
        assert self.archive.spool.count_files() == 0

    def teardown(self):
        self.other_process.close()
        self.archive.close()
        shutil.rmtree(self.directory)

    def drain(self):
        registration.register_receipts(self.archive)
        registration.scan_spool(self.archive)
        pipeline_driver.finish_documents(self.archive, *SHA1S)

    def complete_takedowns(self):
        takedown_cleanup.complete_takedowns(self.archive, NoExternalState())

    def acknowledge(self, index):
        if SHA1S[index] not in self.forgotten_sha1s:
            self.acknowledged.add(index)

    def write_source(self, index):
        return write_file(self.directory / f"in/{uuid.uuid4().hex}.pdf", CONTENTS[index])

    def get_warc_path(self, index):
        return self.directory / f"{index}.warc.gz"

    def read_stored_original(self, index):
        return self.archive.store.get(self.archive.layout.locate(Asset.PDF, SHA1S[index]))

    def has_intact_copy(self, index):
        spooled_content = read_file(self.archive.spool.get_path(SHA1S[index]))
        if CONTENTS[index] in (spooled_content, self.read_stored_original(index)):
            return True
        document = derivatives.load_document(self.archive.catalog, SHA1S[index])
        return bool(index in self.pointer_indexes and document and document.pointers)


@pytest.mark.timeout(60 * EXAMPLE_COUNT)
def test_archive_invariants_hold_under_random_crashes(deployment_flags, tmp_path, request):
    def create_machine():
        name, flags = f"archive-{uuid.uuid4().hex}", deployment_flags
        if flags:
            catalog_url = request.getfixturevalue("postgres").create_database()
            flags = flags | {
                "catalog_url": catalog_url,
                "s3.default_bucket": name,
                "s3.thumbnail_bucket": name,
            }
        return ArchiveMachine(tmp_path / name, flags)

    machine_settings = settings(
        max_examples=EXAMPLE_COUNT // 4 if deployment_flags else EXAMPLE_COUNT,
        stateful_step_count=STEP_COUNT,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],  # shrinking takes minutes, and threads make crash points vary
    )
    run_state_machine_as_test(create_machine, settings=machine_settings)
