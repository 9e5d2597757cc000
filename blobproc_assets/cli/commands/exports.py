"""The commands `export` and `shard-id`."""

import io
import sys
from argparse import Namespace
from contextlib import redirect_stdout, suppress
from functools import partial

from blobproc_assets.cli.command import parse_options
from blobproc_assets.cli.declarations import has_giashard_inputs
from blobproc_assets.cli.job_runner import run_operation
from blobproc_assets.cli.output import print_line, print_report
from blobproc_assets.cli.progress import CommandProgress
from blobproc_assets.documents.takedown import sync_tombstones
from blobproc_assets.errors import ExitCode, InputError, StoreUnavailable
from blobproc_assets.exports.formats import Format, export_to_stream, open_destination
from blobproc_assets.exports.giashard import inputs
from blobproc_assets.exports.giashard.sharding import compute_shard, validate_bits
from blobproc_assets.exports.output_location import STDOUT, parse_output
from blobproc_assets.installation import Installation
from blobproc_assets.operations import exports
from blobproc_assets.operations.exports import ExportReport
from blobproc_assets.options import ExportFilterOptions, ExportOptions, ShardOptions
from blobproc_assets.progress_bar import create_progress_bar
from blobproc_assets.settings.model import Settings


def export_documents(arguments: Namespace, settings: Settings) -> ExitCode:
    options, format_ = parse_options(ExportOptions, arguments), Format(arguments.format)
    if has_giashard_inputs(arguments):
        return print_report(_export_inputs(arguments, settings, options), arguments.json)
    # Reject invalid options before a run is recorded.
    exports.check_sharding_options(options.model_fields_set, [format_])
    exports.select_columns(options, format_)
    exports.build_export_filter(options)
    if options.output == STDOUT and format_ is not Format.GIASHARD:
        report = _export_to_stdout(settings, options, format_)
        with redirect_stdout(sys.stderr):
            return print_report(report, arguments.json)
    output = parse_output(settings, options.output)
    options = options.model_copy(update={"output": str(output)})
    operation = partial(exports.export_archive, format_=format_, output=output)
    report = run_operation(settings, "export", operation, options, f"{format_}_export")
    return print_report(report, arguments.json)


def _export_to_stdout(settings: Settings, options: ExportOptions, format_: Format) -> ExportReport:
    if options.replace:
        raise InputError("--replace applies only to a directory or an S3 prefix; omit it with `-o -`")
    if format_ is Format.PARQUET and sys.stdout.isatty() and not options.dry_run:
        raise InputError(
            "Parquet is binary and standard output is a terminal; redirect it, or add --format jsonl"
        )
    with Installation(settings) as installation:
        if options.dry_run:
            with CommandProgress("export") as progress:
                counts = exports.count_documents(
                    exports.open_corpus(installation, options, format_), progress
                )
        else:
            with suppress(StoreUnavailable):  # raised again by the first read of a text
                sync_tombstones(installation)  # a restored catalog still lists forgotten documents
            counts = export_to_stream(
                exports.open_corpus(installation, options, format_), format_, sys.stdout.buffer
            )
    return exports.build_export_report(counts, format_, STDOUT, options.dry_run)


def _export_inputs(arguments: Namespace, settings: Settings, options: ExportOptions) -> ExportReport:
    output = parse_output(settings, options.output)
    if arguments.format != Format.GIASHARD:
        raise InputError(
            "INPUT requires --format giashard; to add documents to the archive, use `blobproc run PATH`"
        )
    if any(getattr(options, name) for name in ExportFilterOptions.model_fields):
        raise InputError(
            "--status, --language and the other filters apply to the archive; omit them or INPUT"
        )
    names = [*arguments.inputs, *(inputs.read_input_names(arguments.list) if arguments.list else ())]
    if not names:
        raise InputError("INPUT is required; pass files, directories, or - for standard input")
    reader = inputs.Inputs(names, arguments.jsonl, options.columns)
    sharding = exports.build_sharding(settings, options)
    with create_progress_bar("export", " records") as bar:
        if options.dry_run:
            for _ in reader.iter_rows(sharding, bar.update):
                pass
            counts = reader.counts
        else:
            with open_destination(settings, output, Format.GIASHARD, options.replace) as destination:
                counts = inputs.export_inputs(reader, destination, sharding, bar.update)
    return exports.build_export_report(
        counts, Format.GIASHARD, str(output), options.dry_run, requires_url=True
    )


def print_shard_ids(arguments: Namespace, settings: Settings) -> None:
    options = parse_options(ShardOptions, arguments)
    suffixes, bits = exports.load_suffixes(settings, options), validate_bits(options.shard_bits)
    urls = arguments.urls or io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "surrogateescape")
    for url in map(str.strip, urls):
        if slug := suffixes.get_slug(url):
            print_line(
                slug.encode(errors="replace").decode() if arguments.slug else str(compute_shard(slug, bits))
            )
        elif url or arguments.urls:
            raise InputError(f"URL {url!r} has no host; expected a URL such as https://example.org/")
        else:
            print_line()  # keeps output lines aligned with input lines
