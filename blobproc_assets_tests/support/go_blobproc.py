"""Writes buckets and a URL map in the layout of the Go blobproc."""

import sqlite3
from contextlib import closing

from blobproc_assets.maintenance.adoption import AdoptionReport, adopt_buckets
from blobproc_assets.maintenance.urlmap_adoption import adopt_urls
from blobproc_assets.store.layout import Location
from blobproc_assets_tests.support.fake_grobid import build_expected_tei

TEXT = b"Laid out   in columns\f"
THUMBNAIL = b"\xff\xd8" + bytes(500)


def write_legacy_objects(installation, sha1, tei=None, text=TEXT, thumbnail=THUMBNAIL):
    """Store the TEI, text and thumbnail of `sha1`. `tei` defaults to GROBID 0.8.1 output. False omits one."""
    default_bucket, thumbnail_bucket = installation.layout.buckets
    installation.store.create_buckets(installation.layout.buckets)
    key_stem = f"{sha1[:2]}/{sha1[2:4]}/{sha1}"
    objects = {
        Location(default_bucket, f"grobid/{key_stem}.tei.xml"): build_expected_tei(sha1, "0.8.1")
        if tei is None
        else tei,
        Location(default_bucket, f"text/{key_stem}.txt"): text,
        Location(thumbnail_bucket, f"pdf/{key_stem}.180px.jpg"): thumbnail,
    }
    for location, content in objects.items():
        if content is not False:
            installation.store.put(location, content)
    return sha1


def write_urlmap(path, rows):
    """Append `rows`, each a (URL, SHA1, timestamp) tuple, to the URL map at `path`."""
    with closing(sqlite3.connect(path)) as urlmap, urlmap:
        urlmap.execute("CREATE TABLE IF NOT EXISTS map (url TEXT, sha1 TEXT, timestamp DATETIME)")
        urlmap.executemany("INSERT INTO map VALUES (?, ?, ?)", rows)
    return path


def run_adoption(installation, urlmap=None, dry_run=False, on_page=lambda _: None):
    report = AdoptionReport()
    adopt_buckets(installation, report, "adopted", dry_run, on_page)
    if urlmap:
        adopt_urls(installation, urlmap, report, "adopted", dry_run, on_page)
    return report
