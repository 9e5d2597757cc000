"""The commands `send-weblinks` and `weblinks`."""

from argparse import Namespace

from blobproc_assets.catalog import weblink_queue
from blobproc_assets.catalog.weblink_queue import Link, LinkStatus
from blobproc_assets.cli.command import parse_options
from blobproc_assets.cli.job_runner import run_operation
from blobproc_assets.cli.output import print_json, print_line, print_report
from blobproc_assets.crawl_api.sender import require_crawl_url
from blobproc_assets.crawl_api.url_filter import build_link
from blobproc_assets.errors import ExitCode, InputError
from blobproc_assets.installation import Installation
from blobproc_assets.operations.weblinks import send_weblinks, summarize_queue
from blobproc_assets.options import SendWeblinksOptions
from blobproc_assets.settings.model import Settings


def send_pending_weblinks(arguments: Namespace, settings: Settings) -> ExitCode:
    require_crawl_url(settings.crawl)  # otherwise the job is not defined
    options = parse_options(SendWeblinksOptions, arguments)
    return print_report(run_operation(settings, "send_weblinks", send_weblinks, options), arguments.json)


def show_weblinks(arguments: Namespace, settings: Settings) -> None:
    if arguments.status and arguments.status not in LinkStatus:
        raise InputError(f"invalid --status {arguments.status!r}; choose from {', '.join(LinkStatus)}")
    with Installation(settings) as installation:
        catalog = installation.catalog
        for url in arguments.urls:
            if not (link := weblink_queue.find_link(catalog, build_link(url, settings.crawl.api).url)):
                raise InputError(f"{url} has not been queued for the crawl API")
            _print_link(link, arguments.json)
        if arguments.status:
            for link in weblink_queue.iter_latest_links(catalog, LinkStatus(arguments.status)):
                _print_link(link, arguments.json)
        elif not arguments.urls:
            print_report(summarize_queue(catalog), arguments.json)


def _print_link(link: Link, as_json: bool) -> None:
    if as_json:
        print_json(link.to_row() | {"due_at": link.due_at.isoformat(timespec="seconds")})
    else:
        print_line(f"{link.due_at:%Y-%m-%d %H:%M:%S}  {link.status}  {link.url}  {link.detail}".rstrip())
