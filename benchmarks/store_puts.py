"""Measure the client CPU time to store a document (original, text, thumbnail), against default boto3.

python -m benchmarks.store_puts --documents 1000
"""

import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

import boto3

from benchmarks import harness
from blobproc_assets.models import Asset
from blobproc_assets.store.layout import Layout
from blobproc_assets.store.local import LocalStore
from blobproc_assets.store.s3 import S3Store, create_s3_client
from blobproc_assets_tests.support.seaweedfs import ACCESS_KEY, SECRET_KEY, SeaweedFS

OBJECT_SIZES = {Asset.PDF: 830_000, Asset.TEXT: 50_000, Asset.THUMBNAIL: 10_000}
DOCUMENTS_PER_FLUSH = 50


def measure_puts(layout, document_count, put_object, flush_store, concurrency):
    contents = {asset: secrets.token_bytes(size) for asset, size in OBJECT_SIZES.items()}

    def store_document(sha1):
        for asset, data in contents.items():
            put_object(layout.locate(asset, sha1), data)

    store_document(secrets.token_hex(20))
    start_cpu_s, start_time = time.process_time(), time.monotonic()
    with ThreadPoolExecutor(concurrency) as executor:
        for sha1s in batched((secrets.token_hex(20) for _ in range(document_count)), DOCUMENTS_PER_FLUSH):
            list(executor.map(store_document, sha1s))
            flush_store()
    return {
        "cpu_ms": round((time.process_time() - start_cpu_s) * 1000 / document_count, 2),
        "wall_ms": round((time.monotonic() - start_time) * 1000 / document_count, 2),
    }


def main():
    document_count = harness.parse_options(__doc__, documents=1000).documents
    with harness.create_scratch_directory() as directory, SeaweedFS(directory / "weed") as server:
        layout, report = Layout(server.settings), {}
        stores = {"local": LocalStore(directory / "store"), "s3": S3Store(create_s3_client(server.settings))}
        for name, store in stores.items():
            store.create_buckets(layout.buckets)
            report[name] = measure_puts(layout, document_count, store.put, store.flush, store.concurrency)
        boto3_client = boto3.client(
            "s3",
            endpoint_url=server.settings.endpoint_url,
            aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=SECRET_KEY,
        )

        def put_with_boto3(location, data):
            boto3_client.put_object(Bucket=location.bucket, Key=location.key, Body=data)

        report["boto3"] = measure_puts(
            layout, document_count, put_with_boto3, lambda: None, S3Store.concurrency
        )
    report["s3_cpu_ratio_to_boto3"] = round(report["s3"]["cpu_ms"] / report["boto3"]["cpu_ms"], 2)
    harness.print_report(report)


if __name__ == "__main__":
    main()
