"""Every command's name, arguments and help. The handlers are in `commands/`."""

from argparse import SUPPRESS, Namespace
from pathlib import Path

from blobproc_assets import options
from blobproc_assets.cli.command import ArchiveUse, Argument, Command


def _to_absolute_path(raw_path: str) -> str:
    """A path in a run config must stay valid when the run is re-executed from the UI."""
    return raw_path and str(Path(raw_path).absolute())


def has_giashard_inputs(arguments: Namespace) -> bool:
    """Return whether `export` shards input files instead of the archive."""
    return bool(arguments.inputs or arguments.list or arguments.jsonl)


_JSON = Argument("--json", action="store_true", help="Print JSON.")
_JSON_LINES = Argument("--json", action="store_true", help="Print JSON Lines.")
_ASSET = Argument("asset", metavar="ASSET")
_SOURCE = Argument("--source", metavar="LABEL")
_LANES = (
    Argument("lanes", nargs="*", metavar="LANE"),
    Argument("--lane", action="append", default=[], help="The same as LANE."),
)
_FILTERS = (
    Argument("--status", dest="statuses", metavar="STATUS"),
    Argument("--version", "--producer", dest="version"),
    _SOURCE,
    Argument("--since", metavar="DATE"),
    Argument("--until", metavar="DATE"),
    Argument("--sha1", dest="sha1s", metavar="SHA1"),
)
# SUPPRESS lets `export` refuse these for another format, also when the value is the default.
_SHARDING = (
    Argument("-n", "--shard-bits", metavar="N", default=SUPPRESS),
    Argument("--suffix-list", type=_to_absolute_path, metavar="FILE", default=SUPPRESS),
    Argument("-d", "--extra-suffixes", type=_to_absolute_path, metavar="FILE", default=SUPPRESS),
)

_PROCESSING = (
    Command(
        "up",
        "serve:start_services",
        "Start the upload receiver, the Dagster UI and continuous processing",
        example="blobproc up --s3-endpoint localhost:8333 --grobid-host http://localhost:8070",
        archive_use=ArchiveUse.UNCHECKED,
        settings=(
            *("server.addr", "server.ui_addr", "server.token", "server.no_token"),
            *("s3.endpoint", "grobid.host", "processing.workers", "processing.assets"),
        ),
    ),
    Command(
        "run",
        "run:process_pending",
        "Process files, directories and all pending documents, then exit",
        example="blobproc run ~/papers --only text,thumbnail",
        archive_use=ArchiveUse.UNCHECKED,
        options=options.IngestOptions,
        arguments=(
            Argument("paths", nargs="*", type=_to_absolute_path, metavar="PATH"),
            Argument(
                "--only",
                action="append",
                default=[],
                metavar="ASSETS",
                help="Generate only these assets now, such as text,tei. The others stay pending.",
            ),
            _SOURCE,
            _JSON,
        ),
        settings=(
            *("spool_dir", "timeout", "s3.endpoint", "grobid.host"),
            *("processing.workers", "processing.keep_spool", "processing.assets"),
        ),
    ),
    Command(
        "single",
        "single:print_document",
        "Print one file's text, Markdown, thumbnail, metadata and links as JSON; store nothing",
        example="blobproc single paper.pdf | jq -r .text",
        archive_use=ArchiveUse.UNCHECKED,
        arguments=(Argument("file", type=Path, metavar="FILE"),),
        settings=("timeout", "limits.max_memory", "processing.assets"),
    ),
    Command(
        "fetch",
        "imports:fetch_sources",
        "Import PDFs from web archives, directories and URL lists",
        description="The documents go into the spool, where `up` or `run` processes them. After an\n"
        "interruption, run the same command again to resume.",
        example="blobproc fetch crawl/*.warc.gz urls.txt s3://bucket/prefix/ ia:ITEM --source crawl-2027",
        archive_use=ArchiveUse.CREATES_UNLESS_DRY_RUN,
        options=options.FetchOptions,
        arguments=(
            Argument("sources", nargs="+", metavar="SOURCE"),
            Argument("--source", "--label", dest="label"),
            Argument("--warcs", metavar="LOCATION"),
            _JSON,
        ),
        settings=("spool_dir", "s3.endpoint", "imports"),
    ),
    Command(
        "serve",
        "serve:start_receiver",
        "Start only the upload receiver; `run` processes the uploads later",
        example="blobproc serve --addr 0.0.0.0:8000 --access-log access.log",
        archive_use=ArchiveUse.UNCHECKED,
        settings=("spool_dir", "server"),
    ),
    Command(
        "worker",
        "cluster:start_worker",
        "Process documents for an `up` on another host",
        description="On SIGTERM or Ctrl-C, the worker finishes the documents in progress and exits.",
        example="blobproc worker local rerun --workers 16",
        archive_use=ArchiveUse.UNCHECKED,
        arguments=(
            Argument("lanes", nargs="*", metavar="LANE", help="local, ocr, grobid or rerun. Default: all."),
        ),
        settings=(
            "catalog_url",
            "cluster",
            "s3.endpoint",
            "grobid.host",
            "processing.workers",
            "ocr.workers",
        ),
    ),
)

_INSPECTION = (
    Command(
        "status",
        "status:print_status",
        "Count documents by status, and show why any are waiting",
        example="blobproc status --json | jq .derivatives.tei",
        archive_use=ArchiveUse.REQUIRES_DIRECTORY,
        is_read_only=True,
        arguments=(_JSON,),
    ),
    Command(
        "search",
        "search:print_matches",
        "Find documents by title, author, abstract, file name or opening text",
        description="Lists the documents that have every word of QUERY, best match first.",
        example="blobproc search graph attention networks --json",
        archive_use=ArchiveUse.REQUIRES_DIRECTORY,
        is_read_only=True,
        arguments=(
            Argument("query", nargs="+", metavar="QUERY", help="Words or a DOI. There are no operators."),
            Argument("--limit", type=int, default=20, metavar="N", help="Matches to list. Default: 20."),
            Argument("--offset", type=int, default=0, metavar="N", help="Matches to skip."),
            _JSON,
        ),
    ),
    Command(
        "reindex",
        "search:complete_index",
        "Complete the search index after an upgrade",
        description="Reads the stored TEI and text. Can be interrupted and resumed, and runs beside `up`.",
        example="blobproc reindex",
        archive_use=ArchiveUse.REQUIRES_CATALOG,
    ),
    Command(
        "show",
        "status:show_document",
        "Show one document: its record, its URLs, and each result's status and location",
        example="blobproc show https://example.org/paper.pdf",
        archive_use=ArchiveUse.REQUIRES_DIRECTORY,
        is_read_only=True,
        arguments=(
            Argument("document", metavar="DOCUMENT", help="A SHA1 or its prefix, a URL, a path or a DOI."),
            _JSON,
        ),
    ),
    Command(
        "list",
        "listing:list_derivatives",
        "List documents, or what failed and why, newest first",
        description="Prints one JSON line or CSV row for each derivative, with the cause and the remedy of\n"
        "a failure or a wait.",
        example="blobproc list --failed --since 7d --group-by reason\n"
        "blobproc list --host example.org --flag truncated --asset text --csv > truncated.csv",
        archive_use=ArchiveUse.REQUIRES_DIRECTORY,
        is_read_only=True,
        options=options.ListOptions,
        arguments=(
            Argument("--failed"),
            Argument(
                "--group-by", choices=("reason", "host"), help="Count the failed documents in each group."
            ),
            Argument("--asset", dest="assets", metavar="ASSET"),
            *_FILTERS,
            Argument("--flag", dest="flags", metavar="FLAG"),
            Argument("--host", dest="hosts", metavar="HOST"),
            Argument("--updated-since", metavar="DATE"),
            Argument("--limit", type=int, default=0, metavar="N", help="Stop after N documents or groups."),
            _JSON_LINES,
            Argument("--csv", action="store_true", help="Print CSV."),
        ),
    ),
    Command(
        "imports",
        "imports:show_imports",
        "List recent imports, or show or cancel one",
        example="blobproc imports 20270102-103000-4fa2c1 --json",
        archive_use=ArchiveUse.REQUIRES_DIRECTORY,
        is_read_only=True,
        options=options.DryRunOptions,
        arguments=(
            Argument("id", nargs="?", metavar="ID", help="Show the details of this import."),
            Argument("--cancel", action="store_true", help="Cancel import ID, in whichever process it runs."),
            _JSON,
        ),
    ),
    Command(
        "truncated",
        "imports:print_truncated_urls",
        "Print the URLs whose captures are all truncated",
        example="blobproc truncated > refetch.txt && blobproc fetch --again refetch.txt",
        archive_use=ArchiveUse.REQUIRES_DIRECTORY,
        is_read_only=True,
        arguments=(
            Argument("--source", default="", metavar="LABEL", help="Only captures with this source label."),
        ),
    ),
    Command(
        "doctor",
        "health:run_doctor",
        "Test the setup: spool, catalog, buckets, parser, GROBID and Tesseract",
        example="blobproc doctor --s3-endpoint localhost:8333 --grobid-host http://localhost:8070",
        archive_use=ArchiveUse.UNCHECKED,
        arguments=(_JSON,),
        settings=("s3", "catalog_url", "grobid.host", "ocr.languages"),
    ),
    Command(
        "check",
        "health:run_checks",
        "Run the health checks: backlog, disk, failures, coverage, stored objects",
        example="blobproc check --checks-max-backlog-age 1h",
        archive_use=ArchiveUse.REQUIRES_DIRECTORY,
        is_read_only=True,
        arguments=(_JSON,),
        settings=("checks",),
    ),
    Command(
        "config",
        "config:print_config",
        "Print the effective settings, with secrets masked",
        example="blobproc config --s3-endpoint localhost:8333",
        archive_use=ArchiveUse.UNCHECKED,
        arguments=(
            Argument("--show-file", action="store_true", help="Print only the configuration file's path."),
            Argument(
                "--show-defaults",
                action="store_true",
                help="List every setting with its flag, variable and default.",
            ),
            _JSON,
        ),
    ),
    Command(
        "token",
        "config:print_token",
        "Print the access token for the receiver and the UI",
        example='blobproc token\ncurl -H "Authorization: Bearer $(blobproc token)" localhost:8000/stats',
        archive_use=ArchiveUse.UNCHECKED,
    ),
)

_EXPORT = (
    Command(
        "export",
        "exports:export_documents",
        "Export texts, URLs and metadata as Parquet, JSONL or giashard shards",
        description="Exporting to the same output again updates it, and does not touch unrelated files.\n"
        "The short options, except -o, are those of giashard.",
        example="blobproc export --format parquet --language en -o corpus\n"
        "blobproc export --columns file_name,title,authors,doi,markdown --min-words 500 -o papers\n"
        "blobproc export --format jsonl -o - | jq .title\n"
        "blobproc export --format giashard -o shards --jsonl pages.jsonl.zst",
        archive_use=ArchiveUse.REQUIRES_CATALOG,
        is_read_only=True,
        uses_archive=lambda arguments: not has_giashard_inputs(arguments),
        options=options.ExportOptions,
        arguments=(
            Argument(
                "inputs", nargs="*", metavar="INPUT", help="giashard: shard these instead of the archive."
            ),
            Argument(
                "--format",
                choices=("parquet", "jsonl", "giashard"),
                default="parquet",
                help="Default: parquet.",
            ),
            Argument(
                "-o",
                "--output",
                required=True,
                help="A directory, s3://BUCKET/PREFIX, or - for standard output.",
            ),
            Argument("--status", dest="statuses", metavar="STATUS"),
            Argument("--source", dest="sources", metavar="LABEL"),
            Argument("--language", dest="languages", metavar="CODE"),
            Argument("--changed-since", metavar="TIME"),
            Argument("--media-type", dest="media_types", metavar="TYPE"),
            Argument("--flag", dest="flags", metavar="FLAG"),
            Argument("--without-flag", dest="without_flags", metavar="FLAG"),
            Argument("--min-words", metavar="N"),
            Argument("--max-words", metavar="N"),
            Argument("--min-confidence", metavar="FRACTION"),
            Argument("--include-empty"),
            Argument("-f", "--columns", metavar="NAMES"),
            *_SHARDING,
            Argument("-b", "--batch-mib", metavar="MIB", default=SUPPRESS),
            Argument(
                "-l", "--list", type=Path, metavar="FILE", help="giashard: a file with one INPUT per line."
            ),
            Argument(
                "-jsonl",
                "--jsonl",
                action="store_true",
                help="giashard: each INPUT is a zstd JSONL file, or - for standard input.",
            ),
            _JSON,
        ),
    ),
    Command(
        "changes",
        "listing:print_changes",
        "Print updated derivatives and takedowns, to keep another system in sync",
        description="Changes are in commit order. Save the last cursor that you have applied, and pass it\n"
        "to --after next time.",
        example='blobproc changes --json --after "$(cat cursor)"',
        archive_use=ArchiveUse.REQUIRES_DIRECTORY,
        is_read_only=True,
        arguments=(
            Argument("--after", metavar="CURSOR", help="Resume after this change. Default: from the start."),
            Argument("--limit", type=int, default=0, metavar="N", help="Stop after N changes."),
            _JSON_LINES,
        ),
    ),
    Command(
        "shard-id",
        "exports:print_shard_ids",
        "Print the giashard shard number of each URL",
        example="blobproc shard-id -n 8 https://arxiv.org/pdf/1906.02444",
        archive_use=ArchiveUse.UNCHECKED,
        options=options.ShardOptions,
        arguments=(
            Argument("urls", nargs="*", metavar="URL", help="Default: one per line from standard input."),
            Argument("-s", "--slug", action="store_true", help="Print the host name part that is hashed."),
            *_SHARDING,
        ),
    ),
    Command(
        "send-weblinks",
        "weblinks:send_pending_weblinks",
        "Send the URLs found in documents to a crawl API, each once",
        example="blobproc send-weblinks --crawl-url https://web.archive.org/save --limit 10",
        archive_use=ArchiveUse.REQUIRES_DIRECTORY,
        options=options.SendWeblinksOptions,
        arguments=(Argument("--limit", metavar="N"), Argument("--minutes", default=0, metavar="N"), _JSON),
        settings=("crawl",),
    ),
    Command(
        "weblinks",
        "weblinks:show_weblinks",
        "Show the crawl API's results for those URLs",
        example="blobproc weblinks\nblobproc weblinks --status failed",
        archive_use=ArchiveUse.REQUIRES_DIRECTORY,
        is_read_only=True,
        arguments=(
            Argument("urls", nargs="*", metavar="URL", help="Show the status of these URLs."),
            Argument("--status", help="List the URLs with this status, newest first."),
            _JSON,
        ),
    ),
)

_MAINTENANCE = (
    Command(
        "retry",
        "retry:retry_failures",
        "Process failed documents again",
        description="Without --status or a SHA1, retries timeout, bad-pdf, parse-error and too-large.",
        example="blobproc retry --status timeout --since 2027-01-01 --timeout 20m",
        archive_use=ArchiveUse.REQUIRES_DIRECTORY,
        options=options.RetryOptions,
        arguments=(
            Argument("assets", nargs="*", metavar="ASSET|SHA1", help="Only these assets or documents."),
            *_FILTERS,
            _JSON,
        ),
        settings=("timeout", "processing.workers"),
    ),
    Command(
        "pause",
        "lanes:pause_processing",
        "Pause processing; uploads are still accepted",
        description="A lane is the queue for one kind of work: local (parsing), ocr, grobid or rerun.",
        example='blobproc pause grobid --reason "upgrade to 0.9"',
        archive_use=ArchiveUse.UNCHECKED,
        options=options.PauseOptions,
        arguments=_LANES,
    ),
    Command(
        "resume",
        "lanes:resume_processing",
        "Resume paused processing",
        example="blobproc resume grobid",
        archive_use=ArchiveUse.UNCHECKED,
        options=options.ResumeOptions,
        arguments=_LANES,
    ),
    Command(
        "forget",
        "storage:forget_documents",
        "Delete a document everywhere, and discard future uploads of it",
        example='blobproc forget 4e6ca8dfc787a8b33e92773df3674fadf4d4cdb6 --reason "takedown 2027-014"',
        archive_use=ArchiveUse.CREATES_UNLESS_DRY_RUN,
        options=options.ForgetOptions,
        arguments=(Argument("sha1s", nargs="+", metavar="SHA1"),),
    ),
    Command(
        "verify",
        "storage:verify_store",
        "Check stored objects, and regenerate missing or altered ones",
        example="blobproc verify --sample 1000 --dry-run\nblobproc verify tei --since 2027-01-01",
        archive_use=ArchiveUse.REQUIRES_CATALOG,
        options=options.VerifyOptions,
        arguments=(
            Argument("assets", nargs="*", metavar="ASSET"),
            *_FILTERS,
            Argument("--sample", metavar="N"),
            _JSON,
        ),
        settings=("s3.endpoint", "grobid.host", "processing.workers"),
    ),
)

_UPGRADE = (
    Command(
        "rerun",
        "reruns:rerun_outdated",
        "Regenerate results that an older version of GROBID or blobproc made",
        description="Each result records the program and version that made it. After an upgrade, this\n"
        "regenerates ASSET for the documents on an older version, and makes it for those that\n"
        "were received before it was enabled. The previous text, thumbnail, TEI or Markdown is kept\n"
        "for `rollback`, until `prune`.",
        example="blobproc rerun tei --dry-run\nblobproc rerun tei --trial 200\n"
        "blobproc rerun tei --version 0.8.1",
        archive_use=ArchiveUse.REQUIRES_DIRECTORY,
        options=options.RerunOptions,
        arguments=(
            _ASSET,
            *_FILTERS,
            Argument(
                "--dry-run", action="store_true", help="Count the outdated documents, and change nothing."
            ),
            Argument(
                "--trial",
                type=int,
                metavar="N",
                help="Compare old and new tei, text or markdown on N documents, and replace nothing.",
            ),
            Argument(
                "-o",
                "--report",
                type=_to_absolute_path,
                default="",
                metavar="FILE",
                help="An .html file for a copy of the trial's report.",
            ),
            _JSON,
        ),
        settings=("grobid.host", "processing.workers", "rerun.max_worse_percent"),
    ),
    Command(
        "rollback",
        "reruns:restore_previous_versions",
        "Restore the results that the latest rerun replaced",
        example="blobproc rollback tei",
        archive_use=ArchiveUse.REQUIRES_DIRECTORY,
        options=options.RollbackOptions,
        arguments=(_ASSET, *_FILTERS, _JSON),
    ),
    Command(
        "prune",
        "reruns:delete_previous_versions",
        "Delete the previous results that reruns kept for a rollback",
        example="blobproc prune tei",
        archive_use=ArchiveUse.REQUIRES_DIRECTORY,
        options=options.RollbackOptions,
        arguments=(_ASSET, *_FILTERS, _JSON),
    ),
    Command(
        "adopt",
        "storage:adopt_objects",
        "Register the objects that the Go blobproc or sandcrawler has stored",
        description="The command also reads the Go blobproc's URL map. Nothing is regenerated.",
        example="blobproc adopt --s3-endpoint localhost:9000 --urlmap-file urlmap.db",
        archive_use=ArchiveUse.CREATES_UNLESS_DRY_RUN,
        options=options.AdoptOptions,
        arguments=(_SOURCE, _JSON),
        settings=("s3", "server.urlmap_file"),
    ),
    Command(
        "set-buckets",
        "buckets:set_buckets",
        "Switch the archive to other buckets, after you have copied its objects",
        example="aws s3 sync s3://thumbnail s3://thumbs && blobproc set-buckets --s3-thumbnail-bucket thumbs",
        archive_use=ArchiveUse.REQUIRES_CATALOG,
        options=options.DryRunOptions,
        arguments=(
            Argument("--force", action="store_true", help="Switch even if the new buckets lack objects."),
            _JSON,
        ),
        settings=("s3.endpoint", "s3.default_bucket", "s3.thumbnail_bucket"),
    ),
    Command(
        "move-catalog",
        "cluster:move_catalog",
        "Copy the SQLite catalog into an empty PostgreSQL database",
        example="blobproc move-catalog --catalog-url postgresql://blobproc@db.example.org/blobproc",
        archive_use=ArchiveUse.UNCHECKED,
        options=options.DryRunOptions,
        arguments=(_JSON,),
        settings=("catalog_url",),
    ),
)

COMMAND_GROUPS = {
    "process documents": _PROCESSING,
    "inspect": _INSPECTION,
    "export": _EXPORT,
    "maintain": _MAINTENANCE,
    "upgrade and migrate": _UPGRADE,
}
COMMANDS = {command.name: command for group in COMMAND_GROUPS.values() for command in group}
