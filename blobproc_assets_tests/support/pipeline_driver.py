"""Runs the pipeline in the test's process, without Dagster."""

from blobproc_assets.catalog import derivatives
from blobproc_assets.ingest import registration
from blobproc_assets.ingest.spool_writer import ingest_stream
from blobproc_assets.models import Asset, Capture, Lane, Priority
from blobproc_assets.pipeline import batches, lane_state
from blobproc_assets.pipeline.writer import ArtifactWriter, locate_object


def receive_document(installation, data, url="", source="upload", priority=Priority.LIVE, **capture):
    """Write `data` to the spool, register it in the catalog, and return its SHA1."""
    receipt = ingest_stream(installation.spool, [data], Capture(source, url, **capture), priority)
    registration.register_receipts(installation)
    return receipt.sha1


def create_writer(installation):
    return ArtifactWriter(installation.store, installation.layout)


def finish_documents(installation, *sha1s, assets=tuple(Asset)):
    """Process `sha1s` in every lane, without waiting for a backoff. Return the blocked lanes."""
    for lane in Lane:
        lane_state.end_lane_backoff(installation.catalog, lane)
    return batches.process_through_lanes(installation, sha1s, assets, "test", create_writer(installation))


def process_documents(installation, *documents):
    sha1s = [receive_document(installation, data) for data in documents]
    finish_documents(installation, *sha1s)
    return sha1s


def load_derivative(installation, sha1, asset):
    return derivatives.load_document(installation.catalog, sha1).get_derivative(Asset(asset))


def read_stored(installation, sha1, asset):
    row = load_derivative(installation, sha1, asset)
    return installation.store.get(locate_object(installation.layout, row))
