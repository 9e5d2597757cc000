"""Revision 0005, on a weblink queue that recorded only sole referrers."""

import hashlib
import json

import pytest
import sqlalchemy as sa

from blobproc_assets.catalog import migrations
from blobproc_assets.crawl_api.url_filter import build_link

SHA1_A, SHA1_B, FORGOTTEN_SHA1 = "a" * 40, "b" * 40, "c" * 40
SOLE_URL, FORGOTTEN_URL = "http://example.org/sole", "http://example.org/forgotten"
SHARED_URLS = ["http://Example.org:80#top", "https://me@example.org/a b", "http://Example.org:port/"]


def normalize_url(url):
    return build_link(url, "spn").url


def insert_link(connection, url, sole_referrer):
    url = normalize_url(url)
    statement = "INSERT INTO crawl_links VALUES (:digest, :url, :sha1, 'pending', '', '', 0, '2020-01-01')"
    digest = hashlib.blake2b(url.encode(), digest_size=16).digest()
    connection.execute(sa.text(statement), {"digest": digest, "url": url, "sha1": sole_referrer})


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_migration_restores_referrers_and_deletes_links_of_forgotten_documents(
    database, request, monkeypatch
):
    url = sa.make_url("sqlite://")
    if database == "postgresql":
        url = sa.make_url(request.getfixturevalue("postgres_url")).set(drivername="postgresql+psycopg2")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        with monkeypatch.context() as patch:
            patch.setattr(migrations, "HEAD", "0004")
            migrations.upgrade_schema(connection)
        for sha1, urls in ((SHA1_A, [SOLE_URL, *SHARED_URLS]), (SHA1_B, SHARED_URLS)):
            statement = sa.text("INSERT INTO contents VALUES (:sha1, 'weblinks', :json)")
            connection.execute(statement, {"sha1": sha1, "json": json.dumps(urls)})
        statement = sa.text("INSERT INTO forgotten (sha1, reason, forgotten_at) VALUES (:sha1, '', :at)")
        connection.execute(statement, {"sha1": FORGOTTEN_SHA1, "at": "2020-01-01"})
        insert_link(connection, SOLE_URL, SHA1_A)
        for shared_url in (*SHARED_URLS, FORGOTTEN_URL):
            insert_link(connection, shared_url, None)

        migrations.upgrade_schema(connection)

        query = "SELECT url, sha1 FROM crawl_links LEFT JOIN crawl_link_referrers USING (url_digest)"
        referrers = set(map(tuple, connection.execute(sa.text(query))))
    shared_referrers = {(normalize_url(url), sha1) for url in SHARED_URLS for sha1 in (SHA1_A, SHA1_B)}
    assert referrers == {(SOLE_URL, SHA1_A), *shared_referrers}
