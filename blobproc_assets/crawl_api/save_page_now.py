"""The client for the Internet Archive's Save Page Now 2 API."""

import re
import secrets
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from blobproc_assets.catalog.weblink_queue import Link, LinkStatus
from blobproc_assets.crawl_api.clients import CrawlApi, FailureCause, TransientError
from blobproc_assets.models import utc_now

POLL_INTERVAL_S = 3.0
SERVICE_ERROR_BACKOFF_S = 30
_POLL_INTERVAL_GROWTH = 1.05  # 60 polls then span 18 minutes, which covers an underestimated delay
_MAX_POLLS = 60
_ATTEMPTS_RADIX = 100  # `attempts` of a capturing link is failed submissions * radix + polls
_DAILY_LIMIT_BACKOFF_S = 900
_MAX_DELAY_S = 24 * 3600
_CAPTURE_OPTIONS = {
    "capture_all": "1",
    "if_not_archived_within": "14d",
    "skip_first_archive": "1",
    "js_behavior_timeout": "0",
}
_DAILY_LIMIT_CODES = ("max-daily-bandwidth", "max-daily-bandwidth-from-ip")
_SERVICE_ERROR_CODES = (
    "cannot-fetch",
    "capture-location-error",
    "celery",
    "internal-server-error",
    "job-failed",
    "max-daily-bandwidth-host",
    "no-browsers-available",
    "proxy-error",
    "too-many-requests",
)
_SECONDS_BY_UNIT = {"hour": 3600, "minute": 60, "second": 1}


def get_failed_submission_count(link: Link) -> int:
    return link.attempts // _ATTEMPTS_RADIX if link.status is LinkStatus.CAPTURING else link.attempts


class SavePageNow(CrawlApi):
    def advance_link(self, link: Link) -> Link:
        return self._poll_job(link) if link.status is LinkStatus.CAPTURING else self._submit_url(link)

    def _submit_url(self, link: Link) -> Link:
        self._check_quota()
        response = self._send_request("POST", self._url, data={"url": link.url, **_CAPTURE_OPTIONS})
        if response.status >= 400:
            return self._finish_link(link, LinkStatus.FAILED, f"HTTP {response.status}")
        if not (body := response.parse_json()):
            raise TransientError(FailureCause.NO_RESPONSE, "the response is not a JSON object")
        message = str(body.get("message"))
        if job_id := _get_job_id(body, "job_id"):
            return _schedule_poll(link, job_id, 0, _parse_delay_s(message))
        if "same snapshot" in message:
            return self._finish_link(link, LinkStatus.SUCCESS, "spn2-recent-capture")
        return self._handle_error(link, body)

    def _check_quota(self) -> None:
        # The API document recommends a random `_t`, because this response is otherwise cached.
        account = self._fetch_status("user", _t=str(secrets.randbits(48)))
        if not isinstance(session_count := account.get("available"), int):
            reason = "status/user lacks the field `available`; check --crawl-url and --crawl-api"
            raise TransientError(FailureCause.UNUSABLE, reason)
        if session_count <= 1:
            raise TransientError(FailureCause.OVER_LIMIT, "the account has fewer than 2 free sessions")
        match account:
            case {"daily_captures": int(used), "daily_captures_limit": int(limit)} if used >= limit > 0:
                reason = f"the account has reached its daily limit of {limit} captures"
                raise TransientError(FailureCause.OVER_LIMIT, reason, _DAILY_LIMIT_BACKOFF_S)

    def _poll_job(self, link: Link) -> Link:
        body = self._fetch_status(link.job_id)
        job_id = _get_job_id(body, "original_job_id") or link.job_id
        if job_id == link.job_id and body.get("status") == "success":
            return self._finish_link(link, LinkStatus.SUCCESS, f"captured at {body.get('timestamp')}")
        if job_id == link.job_id and body.get("status") == "error":
            return self._handle_error(link, body)
        if (poll_count := link.attempts % _ATTEMPTS_RADIX + 1) >= _MAX_POLLS:
            detail = f"the job was still pending after {_MAX_POLLS} polls"
            return self._finish_link(link, LinkStatus.UNCONFIRMED, detail)
        return _schedule_poll(link, job_id, poll_count)

    def _fetch_status(self, name: str, **parameters: str) -> dict[str, Any]:
        url = self._url.copy_with(path=f"{self._url.path.rstrip('/')}/status/{name}")
        return self._send_request(
            "GET", url.copy_merge_params(parameters) if parameters else url
        ).parse_json()

    def _handle_error(self, link: Link, body: dict[str, Any]) -> Link:
        """Raise `TransientError` unless the URL caused the error in `body`. Otherwise fail `link`."""
        code, message = str(body.get("status_ext")).removeprefix("error:"), str(body.get("message"))
        detail = self._sanitize_text(body.get("status_ext") or body.get("message") or "no job_id")
        if code == "user-session-limit" or "limit of active" in message:
            raise TransientError(FailureCause.OVER_LIMIT, "the account has reached its session limit")
        if code in _DAILY_LIMIT_CODES or re.search("cannot make more than .* captures per day", message):
            reason = f"the account has reached a daily limit ({detail})"
            raise TransientError(FailureCause.OVER_LIMIT, reason, _DAILY_LIMIT_BACKOFF_S)
        if code == "blocked-client-ip":
            reason = f"this host's IP address is blocked ({detail}); check the keys or use another host"
            raise TransientError(FailureCause.CLIENT_BLOCKED, reason, _DAILY_LIMIT_BACKOFF_S)
        if code in _SERVICE_ERROR_CODES or "Cannot start capture" in message:
            raise TransientError(FailureCause.SERVER_ERROR, detail, SERVICE_ERROR_BACKOFF_S)
        return self._finish_link(link, LinkStatus.FAILED, detail)


def _get_job_id(body: dict[str, Any], name: str) -> str:
    """Return the field `name` of `body`, percent-encoded as a URL path segment."""
    return quote(str(body.get(name) or "")[:200], safe="", errors="replace")


def _parse_delay_s(message: str) -> int:
    """Return the delay that `message` announces, as in "will start in ~1 hour, 5 minutes", or 0."""
    amounts = re.findall(r"([0-9]{1,6}) (hour|minute|second)", message.partition("will start in")[2])
    return min(sum(int(amount) * _SECONDS_BY_UNIT[unit] for amount, unit in amounts), _MAX_DELAY_S)


def _schedule_poll(link: Link, job_id: str, poll_count: int, delay_s: float = 0) -> Link:
    due_at = utc_now() + timedelta(seconds=delay_s + POLL_INTERVAL_S * _POLL_INTERVAL_GROWTH**poll_count)
    attempts = get_failed_submission_count(link) * _ATTEMPTS_RADIX + poll_count
    return Link(link.url, LinkStatus.CAPTURING, due_at, job_id=job_id, attempts=attempts)
