"""Sending weblinks to a fake Save Page Now and a fake plain endpoint."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import dagster as dg
import pytest

from blobproc_assets.catalog import derivatives, takedowns, weblink_queue
from blobproc_assets.catalog.rows import DerivativeRow
from blobproc_assets.crawl_api import save_page_now, sender
from blobproc_assets.crawl_api.sender import send_links
from blobproc_assets.crawl_api.url_filter import build_link
from blobproc_assets.errors import SettingError
from blobproc_assets.models import Asset, Status, utc_now
from blobproc_assets.orchestration.defs import weblinks
from blobproc_assets_tests.support import samples
from blobproc_assets_tests.support.executables import find_free_port
from blobproc_assets_tests.support.pipeline_driver import process_documents, receive_document

URL_A, URL_B = "http://example.org/a", "http://example.org/b"
SECRET = "very-secret"
SESSION_LIMIT = {"message": "You have already reached the limit of active Save Page Now sessions."}


class FakeCrawlApi(ThreadingHTTPServer):
    """Responds from `script[path]` until that is exhausted, then with success. None closes the connection.

    Fields and error codes follow the Save Page Now 2 API document of 2025-10-22. Messages are those that
    overcast07/wayback-machine-spn-scripts matches in `spn.sh` (April 2025).
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/save"
        self.script, self.posts, self.paths, self.queries = {}, [], [], []

    @property
    def urls(self):
        return [fields["url"] for fields in self.posts]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.posts.append(json.loads(body) if body[0] == "{" else dict(parse_qsl(body)))
        self.send_next_response({"url": self.server.urls[-1], "job_id": "one"})

    def do_GET(self):
        if urlsplit(self.path).path.endswith("/status/user"):
            self.send_next_response({"available": 5, "processing": 0})
        else:
            self.send_next_response({"status": "success", "job_id": "one", "timestamp": "20270101000000"})

    def send_next_response(self, default_body):
        url = urlsplit(self.path)
        self.server.paths.append(url.path)
        self.server.queries.append(dict(parse_qsl(url.query)))
        self.server.authorization = self.headers["Authorization"]
        if scripted_response := (self.server.script.get(url.path) or [(200, default_body)]).pop(0):
            status, fields, *headers = scripted_response
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(fields).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setattr(save_page_now, "POLL_INTERVAL_S", 0)
    monkeypatch.setattr(save_page_now, "SERVICE_ERROR_BACKOFF_S", 0)
    monkeypatch.setattr(weblink_queue, "INITIAL_BACKOFF_S", 0.05)
    with FakeCrawlApi() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def create_sender(create_installation, api):
    defaults = {"url": api.url, "per_minute": 60_000, "access_key": "who", "secret_key": SECRET}
    return lambda flags=None, **crawl: create_installation(
        {f"crawl.{name}": value for name, value in (defaults | crawl).items()} | (flags or {})
    )


def add_document_with_links(installation, *urls):
    sha1 = receive_document(installation, repr(urls).encode())
    with derivatives.edit_documents(installation.catalog, [sha1]) as edit:
        edit.put(DerivativeRow(sha1, Asset.WEBLINKS, Status.SUCCESS), json.dumps(urls))
    return sha1


def get_outcome(installation, url=URL_A):
    link = weblink_queue.find_link(installation.catalog, url)
    return link.status, link.detail


def build_error(code):
    return {"status": "error", "status_ext": f"error:{code}"}


def test_unconfigured_api_has_no_sensor_and_refuses_to_send(installation):
    assert not weblinks.create_definitions(installation.settings).sensors
    with pytest.raises(SettingError, match="--crawl-url"):
        send_links(installation)


def test_save_page_now_receives_each_url_once(create_sender, api):
    api.script["/save/status/one"] = [(200, {"status": "pending"}), (200, {"original_job_id": "two"})]
    add_document_with_links(
        installation := create_sender(), URL_A, "HTTP://Example.org:80/a#top", "ftp://example.org/"
    )
    assert send_links(installation).outcomes == {"success": 1}
    assert api.paths == ["/save/status/user", "/save", *["/save/status/one"] * 2, "/save/status/two"]
    assert api.authorization == f"LOW who:{SECRET}"
    assert api.posts[0]["if_not_archived_within"] == "14d"
    assert get_outcome(installation) == ("success", "captured at 20270101000000")
    assert get_outcome(installation, "ftp://example.org/") == ("skipped", "spn2-no-ftp")

    add_document_with_links(installation, URL_A, URL_B)
    send_links(create_sender())
    assert api.urls == [URL_A, URL_B]


@pytest.mark.parametrize(
    ("path", "responses", "posts", "status", "detail"),
    [
        ("/status/user", [(429, {}), (200, {"available": 1})], 1, "success", "captured"),
        ("", [(429, {}), (200, SESSION_LIMIT)] * 2, 5, "success", "captured"),
        ("", [(200, {"message": "The same snapshot had been made"})], 1, "success", "spn2-recent-capture"),
        ("", [(200, build_error("blocked-url"))], 1, "failed", "blocked-url"),
        ("", [(200, {"message": f"bad key {SECRET}\x1b"})], 1, "failed", "bad key ***"),
        ("", [(500, {})] * 3, 3, "failed", "HTTP 500"),
        ("", [(403, {})] * 3, 3, "failed", "HTTP 403"),
        ("", [None], 1, "unconfirmed", "incomplete response"),
        (
            "/status/one",
            [(502, {}), None, (200, {"status": "error", "status_ext": "e:x"})],
            1,
            "failed",
            "e:x",
        ),
        ("/status/one", [(200, build_error("user-session-limit"))], 2, "success", "captured"),
        ("/status/one", [(200, {"status": "pending"})] * 60, 1, "unconfirmed", "60 polls"),
    ],
)
def test_save_page_now_response_determines_link_status(
    create_sender, api, path, responses, posts, status, detail
):
    api.script[f"/save{path}"] = list(responses)
    add_document_with_links(installation := create_sender(), URL_A)
    assert send_links(installation).outcomes == {status: 1}
    assert detail in get_outcome(installation)[1]
    assert api.urls == [URL_A] * posts


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/status/user", {"available": 5, "daily_captures": 9, "daily_captures_limit": 9}),
        ("", build_error("max-daily-bandwidth")),
        ("", {"message": "You cannot make more than 30,000 captures per day."}),
        ("/status/one", build_error("max-daily-bandwidth-from-ip")),
    ],
)
def test_daily_limit_leaves_link_pending(create_sender, api, path, body):
    api.script[f"/save{path}"] = [(200, body)]
    add_document_with_links(installation := create_sender(), URL_A)
    assert "daily limit" in send_links(installation).block_reason
    assert get_outcome(installation)[0] == "pending"


@pytest.mark.parametrize(
    "code",
    [
        *("cannot-fetch", "celery", "no-browsers-available", "job-failed", "internal-server-error"),
        *("proxy-error", "capture-location-error", "too-many-requests", "max-daily-bandwidth-host"),
    ],
)
def test_job_that_fails_with_service_error_is_submitted_again(create_sender, api, code):
    api.script["/save/status/one"] = [(200, build_error(code))]
    add_document_with_links(installation := create_sender(), URL_A)
    assert send_links(installation).outcomes == {"success": 1}
    assert api.urls == [URL_A] * 2


@pytest.mark.parametrize(
    ("path", "bodies"),
    [
        ("", [build_error("celery")]),
        ("", [{"message": "Cannot start capture"}]),
        ("/status/one", [{"status": "pending"}, build_error("celery")]),
    ],
)
def test_service_error_fails_link_after_three_submissions(create_sender, api, path, bodies):
    api.script[f"/save{path}"] = [(200, body) for body in bodies] * 4
    add_document_with_links(installation := create_sender(), URL_A)
    assert send_links(installation).outcomes == {"failed": 1}
    assert api.urls == [URL_A] * 3


@pytest.mark.parametrize("path", ["", "/status/one"])
def test_blocked_client_stops_sending_and_leaves_link_pending(create_sender, api, path):
    api.script[f"/save{path}"] = [(200, build_error("blocked-client-ip"))]
    add_document_with_links(installation := create_sender(), URL_A)
    assert "blocked-client-ip" in send_links(installation).block_reason
    assert get_outcome(installation)[0] == "pending"


@pytest.mark.parametrize(("delay", "delay_s"), [("1 hour, 34 minutes", 5640), ("9 minutes, 1 second", 541)])
def test_announced_delay_postpones_first_poll(create_sender, api, delay, delay_s):
    message = f"The capture will start in ~{delay} because our service is currently overloaded."
    api.script["/save"] = [(200, {"url": URL_A, "job_id": "one", "message": message})]
    add_document_with_links(installation := create_sender(), URL_A)
    started_at = utc_now()
    assert not send_links(installation).block_reason
    link = weblink_queue.find_link(installation.catalog, URL_A)
    assert link.status == "capturing"
    assert started_at <= link.due_at - timedelta(seconds=delay_s) <= utc_now()


def test_each_account_status_request_bypasses_caches(create_sender, api):
    add_document_with_links(installation := create_sender(url=f"{api.url}?key=1"), URL_A, URL_B)
    send_links(installation)
    first, second = (query for query in api.queries if "_t" in query)
    assert first["_t"] != second["_t"]
    assert first["key"] == "1"


def test_plain_endpoint_failure_is_sent_again_after_retry(create_sender, api):
    api.script["/save"] = [(422, {})]
    add_document_with_links(installation := create_sender(api="plain", token=SECRET), URL_A)
    send_links(installation)
    assert get_outcome(installation) == ("failed", "HTTP 422")
    weblink_queue.retry_links(installation.catalog)
    send_links(installation)
    assert get_outcome(installation) == ("success", "HTTP 200")
    assert api.posts == [{"url": URL_A}] * 2
    assert api.authorization == f"Bearer {SECRET}"


def test_retry_after_backoff_persists_across_processes(create_sender, api):
    api.script["/save"] = [(429, {}, ("Retry-After", "3600"))]
    add_document_with_links(installation := create_sender(), URL_A, URL_B)
    for _ in range(2):
        assert "HTTP 429" in send_links(create_sender()).block_reason
    assert len(api.posts) == 1
    assert weblink_queue.get_queue_state(installation.catalog).backoff.until > utc_now() + timedelta(
        minutes=59
    )
    assert weblink_queue.count_by_status(installation.catalog) == {"pending": 2}


def test_deferred_url_does_not_block_others(create_sender, api, monkeypatch):
    api.script["/save"] = [(429, {})] * 2
    add_document_with_links(installation := create_sender(api="plain"), URL_A)
    # The backoff ends through the sender's waits, which advance the clock instead of sleeping.
    waits_s = []
    monkeypatch.setattr(installation.stopping, "wait", waits_s.append)
    monkeypatch.setattr(weblink_queue, "INITIAL_BACKOFF_S", 25)
    for module in (weblink_queue, sender):
        monkeypatch.setattr(module, "utc_now", lambda: utc_now() + timedelta(seconds=sum(waits_s)))
    weblink_queue.enqueue_unread_links(installation.catalog, lambda url: build_link(url, "plain"))
    add_document_with_links(installation, URL_B)
    send_links(installation)
    assert api.urls == [URL_A, URL_A, URL_B, URL_A]


def test_wrong_settings_leave_link_pending(create_sender, api):
    api.script["/save/status/user"] = [(401, {})]
    add_document_with_links(installation := create_sender(), URL_A)
    assert "check the keys" in send_links(installation).block_reason
    block_reason = send_links(
        create_sender(url=f"http://user:{SECRET}@127.0.0.1:{find_free_port()}/?key={SECRET}")
    ).block_reason
    assert "cannot connect" in block_reason
    assert SECRET not in block_reason
    assert "cannot connect" in send_links(create_sender(url="http://no..name/")).block_reason
    assert send_links(installation).outcomes == {"success": 1}


def test_restart_polls_jobs_without_resending(create_sender, api):
    add_document_with_links(installation := create_sender(), URL_A, URL_B)
    catalog = installation.catalog
    weblink_queue.enqueue_unread_links(catalog, lambda url: build_link(url, "spn"))
    job = weblink_queue.Link(URL_B, weblink_queue.LinkStatus.CAPTURING, utc_now(), job_id="one")
    weblink_queue.update_link(catalog, replace(job, due_at=utc_now() + timedelta(hours=1)))
    assert weblink_queue.claim_link(catalog, 0, timeout_s=0, may_send=True).url == URL_A
    weblink_queue.update_link(catalog, replace(job, due_at=utc_now() + timedelta(seconds=0.3)))
    send_links(installation)
    assert get_outcome(installation, URL_A)[0] == "unconfirmed"
    assert get_outcome(installation, URL_B)[0] == "success"
    assert not api.posts


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_concurrent_senders_share_queue_and_rate_limit(create_sender, api, database, request):
    flags = {"catalog_url": request.getfixturevalue("postgres_url")} if database == "postgresql" else {}
    senders = [create_sender(flags, api="plain", per_minute=1200) for _ in range(3)]
    urls = [f"{URL_A}/{number}" for number in range(12)]
    for start in range(0, 12, 2):
        add_document_with_links(senders[0], *urls[start : start + 4])
    started_at = time.monotonic()
    with ThreadPoolExecutor(3) as executor:
        list(executor.map(send_links, senders))
    assert sorted(api.urls) == sorted(urls)
    assert time.monotonic() - started_at >= 11 * 0.05


def test_links_of_forgotten_document_are_not_sent(create_sender, api):
    sha1 = add_document_with_links(installation := create_sender(), URL_A, URL_B)
    add_document_with_links(installation, URL_B)
    weblink_queue.enqueue_unread_links(installation.catalog, lambda url: build_link(url, "spn"))
    takedowns.record_takedown(installation.catalog, sha1, "asked")
    send_links(installation)
    assert api.urls == [URL_B]


def test_shared_link_is_deleted_with_its_last_referrer(create_sender):
    catalog = (installation := create_sender()).catalog
    sha1s = [add_document_with_links(installation, url) for url in (URL_A, f"{URL_A}#top")]
    weblink_queue.enqueue_unread_links(catalog, lambda url: build_link(url, "spn"))
    for sha1 in sha1s:
        assert weblink_queue.find_link(catalog, URL_A)
        takedowns.record_takedown(catalog, sha1, "asked")
    assert weblink_queue.find_link(catalog, URL_A) is None
    weblinks = {pending.sha1: pending.weblinks for pending in takedowns.list_pending_takedowns(catalog)}
    assert weblinks == {sha1s[0]: [], sha1s[1]: [URL_A]}


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        *(
            (f"http://{host}/", "not-public")
            for host in ("localhost", "10.0.0.1", "[::1]", "[64:ff9b::a00:1]", "0x7f.1", "a.local")
        ),
        (f"http://me:{SECRET}@example.org/", "has-credentials"),
        ("http://[broken/", "bad-url"),
        ("http://example.org:port/", "bad-url"),
        ("http://bücher.de/", ""),
    ],
)
def test_unsafe_url_is_skipped_with_reason(url, reason):
    link = build_link(url, "plain")
    assert link.status == ("skipped" if reason else "pending")
    assert link.detail == reason
    assert SECRET not in link.url


def test_pdf_links_are_sent_by_sensor_and_command(create_sender, api, blobproc):
    installation = create_sender(api="plain")
    [sensor] = weblinks.create_definitions(installation.settings).sensors
    with dg.DagsterInstance.ephemeral() as instance:
        assert isinstance(sensor(dg.build_sensor_context(instance), installation=installation), dg.SkipReason)
        process_documents(installation, samples.build_paper())
        assert isinstance(sensor(dg.build_sensor_context(instance), installation=installation), dg.RunRequest)

    flags = (
        "--crawl-url",
        api.url,
        "--crawl-api",
        "plain",
        "--crawl-token",
        SECRET,
        "--crawl-per-minute",
        6000,
    )
    assert blobproc.run_json("send-weblinks", "--dry-run", *flags)["unread_documents"] == 1
    assert not api.posts
    assert blobproc.run_json("send-weblinks", *flags)["urls"] == {"success": len(api.urls)}
    assert samples.get_paper_url() in api.urls
    assert blobproc.run_json("weblinks", samples.get_paper_url())["detail"] == "HTTP 200"
    assert not [
        path
        for path in blobproc.data_dir.rglob("*")
        if path.is_file() and SECRET.encode() in path.read_bytes()
    ]
