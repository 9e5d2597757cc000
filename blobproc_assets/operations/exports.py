"""The operation `export`."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from blobproc_assets.catalog.export_scan import ExportFilter
from blobproc_assets.errors import InputError, StoreUnavailable
from blobproc_assets.exports import formats
from blobproc_assets.exports.columns import parse_columns
from blobproc_assets.exports.corpus import Corpus
from blobproc_assets.exports.filters import Omission, parse_export_filter
from blobproc_assets.exports.formats import Format
from blobproc_assets.exports.giashard import archive
from blobproc_assets.exports.giashard.batches import Sharding
from blobproc_assets.exports.giashard.sharding import Suffixes
from blobproc_assets.exports.output_location import STDOUT, OutputLocation, S3Prefix
from blobproc_assets.formatting import format_count
from blobproc_assets.installation import Installation
from blobproc_assets.operations.progress import Progress
from blobproc_assets.operations.report import Report
from blobproc_assets.options import ExportFilterOptions, ExportOptions, ShardOptions
from blobproc_assets.settings.model import Settings
from blobproc_assets.store_binding import check_store

type ExportReport = Report[dict[str, str | int]]
"""Its data is `format`, `output`, and the counts of that format's writer."""

_OMISSION_LABELS = {
    Omission.BLANK: "blank",
    Omission.PLACEHOLDER: "placeholder",
    Omission.OCR_NOISE: "OCR noise",
}
_MISSING_NOUNS = {"text_missing": "text", "markdown_missing": "Markdown file", "tei_missing": "TEI file"}


def export_archive(
    installation: Installation,
    options: ExportOptions,
    progress: Progress,
    format_: Format,
    output: OutputLocation,
) -> ExportReport:
    """Bring the export at `output` up to date. Raise ExportCancelled if the stop event is set."""
    corpus = open_corpus(installation, options, format_, progress.advance)
    if options.dry_run:
        counts = count_documents(corpus, progress)
    else:
        if isinstance(output, S3Prefix):
            _check_implied_store(installation)
        sharding = build_sharding(installation.settings, options)
        counts = formats.export_corpus(corpus, format_, output, options.replace, sharding, options.columns)
    return build_export_report(counts, format_, str(output), options.dry_run)


def _check_implied_store(installation: Installation) -> None:
    """`--s3-endpoint` selects the archive's store too, even if it was meant only for the output."""
    if installation.settings.uses_s3 and not installation.settings.store:
        try:
            check_store(installation, read_only=True)
        except StoreUnavailable as error:
            raise StoreUnavailable(
                f"{error}. If the archive is in the local store, add --store folder"
            ) from error


def open_corpus(
    installation: Installation,
    options: ExportOptions,
    format_: Format,
    on_read: Callable[[int], object] = lambda _: None,
) -> Corpus:
    columns = select_columns(options, format_)
    return Corpus(installation, build_export_filter(options), on_read, columns=columns)


def select_columns(options: ExportOptions, format_: Format) -> Sequence[str]:
    """Return the columns that `format_` reads. Raise InputError if it lacks one in `options`."""
    if format_ is not Format.GIASHARD:
        return parse_columns(options.columns)
    archive.parse_archive_columns(options.columns)
    return archive.CORPUS_COLUMNS


def check_sharding_options(given_names: Collection[str], selected_formats: Collection[Format]) -> None:
    """Raise InputError if `given_names`, fields of `ExportOptions`, include one that no format uses."""
    names = [name for name in (*ShardOptions.model_fields, "batch_mib") if name in given_names]
    if names and Format.GIASHARD not in selected_formats:
        raise InputError(
            f"--{names[0].replace('_', '-')} applies only to the format giashard; "
            "parquet and jsonl take --columns, --replace and the filters"
        )


def get_format_options(
    options: ExportOptions, format_: Format, selected_formats: Collection[Format]
) -> ExportOptions:
    """Among several formats, give `columns` to giashard if it is valid there, and else to the others."""
    if Format.GIASHARD not in selected_formats or len(selected_formats) == 1:
        return options
    try:
        archive.parse_archive_columns(options.columns)
        uses_columns = format_ is Format.GIASHARD
    except InputError:
        uses_columns = format_ is not Format.GIASHARD
    return options if uses_columns else options.model_copy(update={"columns": ""})


def count_documents(corpus: Corpus, progress: Progress) -> Counter[str]:
    for part in corpus.iter_parts():
        progress.advance(part.document_count)
    return corpus.counts


def build_export_filter(options: ExportOptions) -> ExportFilter:
    return parse_export_filter(**options.model_dump(include=set(ExportFilterOptions.model_fields)))


def build_sharding(settings: Settings, options: ExportOptions) -> Sharding:
    return Sharding(load_suffixes(settings, options), options.shard_bits, options.batch_mib)


def load_suffixes(settings: Settings, options: ShardOptions) -> Suffixes:
    suffix_list, extra_suffixes = (
        Path(raw_path).expanduser().absolute() if raw_path else None
        for raw_path in (options.suffix_list, options.extra_suffixes)
    )
    return Suffixes.load(suffix_list or settings.export.suffix_list, extra_suffixes)


def build_export_report(
    counts: Mapping[str, int], format_: Format, output: str, dry_run: bool, requires_url: bool = False
) -> ExportReport:
    """`requires_url` means that records without a URL were omitted."""
    verb = "Would export" if dry_run else "Exported"
    target = "standard output" if output == STDOUT else output
    lines, error = [f"{verb} {format_count(counts['documents'], 'document')} to {target}."], ""
    if count := counts["without_url"]:
        lines.append(f"Without a URL, {'and omitted' if requires_url else 'but included'}: {count:,}")
    if count := counts.get("without_text", 0):
        lines.append(f"Without text, and omitted: {count:,}")
    if count := counts.get("without_markdown", 0):
        lines.append(f"Without Markdown, but included: {count:,}; run `blobproc rerun markdown` to make it")
    omissions = [
        f"{count:,} {label}" for key, label in _OMISSION_LABELS.items() if (count := counts.get(key, 0))
    ]
    if omissions:
        lines.append(
            f"Without content, and omitted: {', '.join(omissions)}; add --include-empty to include them"
        )
    missing_objects = [
        format_count(count, noun) for key, noun in _MISSING_NOUNS.items() if (count := counts.get(key, 0))
    ]
    if missing_objects:
        error = f"the store lacks {', '.join(missing_objects)}; run `blobproc verify`, then export again"
    return Report("\n".join(lines), {"format": format_.value, "output": output, **counts}, error=error)
