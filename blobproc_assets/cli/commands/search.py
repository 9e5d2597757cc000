"""The commands `search` and `reindex`."""

from argparse import Namespace
from typing import Any

from blobproc_assets.cli.output import print_json, print_line, print_warning
from blobproc_assets.formatting import format_count
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance.search_backfill import continue_backfill
from blobproc_assets.monitoring.search import search_documents
from blobproc_assets.settings.model import Settings

_BACKFILL_TIMEOUT_S = 10
_MAX_LISTED_AUTHORS = 3


def print_matches(arguments: Namespace, settings: Settings) -> None:
    with Installation(settings) as installation:
        query = " ".join(arguments.query)
        page = search_documents(installation, query, arguments.offset, arguments.limit, _BACKFILL_TIMEOUT_S)
    for hit in page.results:
        (print_json if arguments.json else _print_hit)(hit)
    if page.warning:
        print_warning(page.warning)
    if not arguments.json and not page.results:
        print_line("No document matches.")
    if not arguments.json and page.next_offset:
        print_line(f"For more, add --offset {page.next_offset}.")


def _print_hit(hit: dict[str, Any]) -> None:
    short_sha1, authors = hit["sha1"][:12], hit["authors"]
    print_line(f"{short_sha1}  {hit['title'] or '(no title)'}")
    byline = ", ".join(authors[:_MAX_LISTED_AUTHORS]) + " et al." * (len(authors) > _MAX_LISTED_AUTHORS)
    if details := "; ".join(filter(None, (byline, hit["venue"], hit["date"][:4], hit["file_name"]))):
        print_line(f"{'':{len(short_sha1)}}  {details}")


def complete_index(arguments: Namespace, settings: Settings) -> None:
    from blobproc_assets.progress_bar import create_progress_bar

    with Installation(settings) as installation, create_progress_bar("reindex", " documents") as progress_bar:
        document_count = continue_backfill(installation, on_page=progress_bar.update)
    print_line(f"Indexed {format_count(document_count, 'document')}. The search index is complete.")
