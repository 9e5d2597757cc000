"""`blobfetch`, with the Go program's flags: copies PDFs from web archives to a directory or a receiver."""

import hashlib
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import IO

from blobproc_assets.cli.exit_handling import run_with_exit_code
from blobproc_assets.cli.output import print_line, print_warning
from blobproc_assets.cli.parser import Parser
from blobproc_assets.documents.originals import create_file_opener
from blobproc_assets.errors import ExitCode, InputError
from blobproc_assets.formatting import format_counts
from blobproc_assets.importers import blobfetch, planner
from blobproc_assets.installation import Installation
from blobproc_assets.logs import configure_logging
from blobproc_assets.settings.loading import load_settings
from blobproc_assets.streams.opener import is_web


def _build_parser() -> Parser:
    parser = Parser(
        prog="blobfetch",
        description="Saves the PDFs in WARC files, posts them to a receiver, or lists them.",
        epilog="example:\n  blobfetch -W crawl.warc.gz -u http://localhost:8000/spool",
    )
    parser.add_argument("-C", dest="collection", help="an archive.org collection")
    parser.add_argument("-I", dest="item", help="an archive.org item: its identifier or URL")
    parser.add_argument("-W", dest="warc", help="a WARC, ARC or WACZ file")
    parser.add_argument(
        "-o",
        dest="output_directory",
        metavar="DIRECTORY",
        type=Path,
        help="save the PDFs in this existing directory",
    )
    parser.add_argument("-u", dest="url", help="post the PDFs to this URL")
    parser.add_argument(
        "-v", dest="verbose", action="store_true", help="list the PDFs (the default without -o and -u)"
    )
    parser.add_argument("-q", dest="quiet", action="store_true", help="print only failures")
    parser.add_argument("-T", dest="timeout", help="read timeout of a request (default: 30s)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _build_parser()
    arguments = parser.parse_args(argv)
    if not (arguments.collection or arguments.item or arguments.warc):
        parser.print_help(sys.stderr)
        return ExitCode.FAILED
    return run_with_exit_code(lambda: _fetch_documents(arguments))


def _fetch_documents(arguments: Namespace) -> ExitCode:
    configure_logging(None, debug=False)
    settings = load_settings({"imports.timeout": arguments.timeout} if arguments.timeout else {})
    if arguments.collection:
        source = planner.COLLECTION_PREFIX + arguments.collection
    else:
        source = (
            planner.ITEM_PREFIX + arguments.item if arguments.item else planner.resolve_source(arguments.warc)
        )
    output_directory, url = arguments.output_directory and arguments.output_directory.resolve(), arguments.url
    if output_directory and not output_directory.is_dir():
        raise InputError(f"output directory {output_directory} does not exist; create it first")
    if url and not is_web(url):
        raise InputError("-u must be an http(s) URL, such as http://localhost:8000/spool")
    task_id = hashlib.sha1(ascii((source, output_directory, url)).encode()).hexdigest()
    checkpoint_path = (
        settings.data_dir / "blobfetch" / f"{task_id}.jsonl" if output_directory or url else None
    )

    with create_file_opener(Installation(settings)) as opener:
        sinks: list[blobfetch.Sink] = []
        if output_directory:
            sinks.append(partial(blobfetch.save_to_directory, output_directory))
        if url:
            opener.trust_host(planner.resolve_source(url))
            sinks.append(blobfetch.ReceiverSink(opener, url, settings.server.token.get_secret_value()))
        if arguments.verbose or not (sinks or arguments.quiet):
            sinks.append(_print_document)
        relay = blobfetch.BlobfetchJob(opener, sinks, checkpoint_path, print_warning)
        relay.run(source)
    if not arguments.quiet:
        print_warning(format_counts(relay.counts) or "no new documents to fetch")
    return ExitCode.FAILED if relay.counts["failures"] else ExitCode.OK


def _print_document(content: IO[bytes], url: str) -> None:
    print_line(f"200 {content.seek(0, os.SEEK_END)} {url}")


if __name__ == "__main__":
    sys.exit(main())
