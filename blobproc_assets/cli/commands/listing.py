"""The commands `list` and `changes`."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from blobproc_assets.catalog.derivative_state import DerivativeState
from blobproc_assets.catalog.listing.filters import parse_list_filter
from blobproc_assets.cli.command import parse_options
from blobproc_assets.cli.output import print_csv, print_json, print_line, print_warning, to_single_line
from blobproc_assets.errors import InputError
from blobproc_assets.installation import Installation
from blobproc_assets.monitoring import listing
from blobproc_assets.monitoring.listing import MAX_PAGE_SIZE, FailureGroup, GroupKey, ListEntry
from blobproc_assets.options import ListOptions
from blobproc_assets.settings.model import Settings


def list_derivatives(arguments: Namespace, settings: Settings) -> None:
    if arguments.json and arguments.csv:
        raise InputError("--json and --csv exclude each other; pass one of them")
    limit = _check_limit(arguments.limit)
    options = parse_options(ListOptions, arguments, failed=arguments.failed or bool(arguments.group_by))
    list_filter = parse_list_filter(**options.model_dump())
    with Installation(settings) as installation:
        if arguments.group_by:
            group_key = GroupKey(arguments.group_by)
            groups = listing.group_failures(listing.iter_pages(installation, list_filter), group_key)
            if arguments.json or arguments.csv:
                _print_records(groups[:limit], list(FailureGroup.__annotations__), arguments.csv)
            else:
                _print_groups(groups[:limit], group_key)
            return
        page_size = min(limit or MAX_PAGE_SIZE, MAX_PAGE_SIZE)
        documents = islice(listing.iter_documents(installation, list_filter, page_size), limit)
        if arguments.json or arguments.csv:
            _print_records(chain.from_iterable(documents), list(ListEntry.__annotations__), arguments.csv)
        else:
            _print_documents(documents)


def print_changes(arguments: Namespace, settings: Settings) -> None:
    remaining_count = _check_limit(arguments.limit) or sys.maxsize
    cursor, has_more = arguments.after or None, True
    with Installation(settings) as installation:
        while has_more and remaining_count:
            page = listing.load_changes_page(installation, cursor, min(remaining_count, MAX_PAGE_SIZE))
            for entry in page.changes:
                if arguments.json:
                    print_json(entry)
                else:
                    fields = entry["cursor"], entry["change"], entry["sha1"], f"{entry['asset']:<9}"
                    print_line("  ".join((*fields, entry["status"] or "")).rstrip())
            cursor, has_more = page.next_cursor, page.has_more
            remaining_count -= len(page.changes)


def _check_limit(limit: int) -> int | None:
    """Return `limit`, or None if it is 0."""
    if limit < 0:
        raise InputError(f"invalid --limit {limit}: expected a positive integer, or 0 for no limit")
    return min(limit, sys.maxsize) or None


def _print_records(records: Iterable[Mapping[str, Any]], columns: Sequence[str], as_csv: bool) -> None:
    if as_csv:
        print_csv(columns, ([record[name] for name in columns] for record in records))
    else:
        for record in records:
            print_json(record)


def _print_documents(documents: Iterable[list[ListEntry]]) -> None:
    is_empty = True
    for entries in documents:
        is_empty, first_entry = False, entries[0]
        name = to_single_line(first_entry["url"] or first_entry["path"])
        flags = f"  [{', '.join(first_entry['flags'])}]" if first_entry["flags"] else ""
        print_line(f"{first_entry['sha1']}  {first_entry['received_at'][:10]}  {name}".rstrip() + flags)
        assets_by_result: dict[tuple[str, str], list[str]] = {}
        for entry in entries:
            assets_by_result.setdefault((_describe_result(entry), entry["remedy"]), []).append(entry["asset"])
        for (result, remedy), assets in assets_by_result.items():
            print_line(f"  {', '.join(assets)}: {result}")
            if remedy:
                print_line(f"    {remedy}")
    if is_empty:
        print_warning("no document matches the filters")


def _describe_result(entry: ListEntry) -> str:
    if entry["state"] is DerivativeState.NOT_APPLICABLE:
        return "not applicable to this format"
    return to_single_line(f"{entry['status']} ({entry['reason']})" if entry["reason"] else entry["status"])


def _print_groups(groups: Sequence[FailureGroup], group_key: GroupKey) -> None:
    if not groups:
        print_warning("no failed document matches the filters")
    for group in groups:
        count = f"{group['documents']:>{len(f'{groups[0]["documents"]:,}')},}"
        indent = " " * len(count)
        cause = to_single_line(f"{group['status']}: {group['reason']}".removesuffix(": "))
        if group_key is GroupKey.HOST:
            print_line(f"{count}  {to_single_line(group['host']) or '(no URL)'}")
            print_line(f"{indent}  Most often {cause}")
        else:
            print_line(f"{count}  {cause}")
        print_line(f"{indent}  {group['remedy']}")
        print_line(f"{indent}  Assets: {', '.join(group['assets'])}. Example: {group['example']}")
