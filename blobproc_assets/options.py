"""The options of each operation: a command's arguments and its job's run config.

Field names are keys of saved run configs. The operations validate the values, so that a command and its job
give the same error. `--help` imports this module, so it imports nothing slow.
"""

from pydantic import BaseModel, ConfigDict, Field


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class DryRunOptions(Options):
    dry_run: bool = Field(False, description="Show what would be done, and change nothing.")


class FilterOptions(Options):
    statuses: list[str] = Field([], description="Only derivatives with these statuses, such as timeout.")
    version: str = Field("", description="Only derivatives made by this extractor or version, such as 0.8.1.")
    source: str = Field("", description="Only documents that first arrived with this source label.")
    since: str = Field("", description="Only documents received since this UTC date: YYYY-MM-DD, or 7d.")
    until: str = Field("", description="Only documents received on or before this date (YYYY-MM-DD, UTC).")
    sha1s: list[str] = Field([], description="Only the documents with these SHA1s.")


class IngestOptions(Options):
    paths: list[str] = Field([], description="Files and directories to copy in. They are not modified.")
    source: str = Field("files", description="The source label to record for these files.")


class FetchOptions(DryRunOptions):
    sources: list[str] = Field(
        [],
        description="Any of: WARC, ARC, WACZ, CDX or CDXJ files and URL lists, as paths or http(s) or s3 "
        "URLs; directories and S3 prefixes; ia:ITEM or ia-collection:NAME on archive.org.",
    )
    label: str = Field("import", description="The source label to record for these documents.")
    warcs: str = Field("", description="The directory or URL of the WARC files that CDX lines refer to.")
    all_formats: bool = Field(False, description="Also import office files, images, HTML, mail and text.")
    keep_pointers: bool = Field(False, description="Record each original's WARC offset, and store no copy.")
    delete_source: bool = Field(False, description="Delete each local document once it is stored.")
    again: bool = Field(False, description="Also read the sources that were already imported.")


class RetryOptions(DryRunOptions, FilterOptions):
    assets: list[str] = Field([], description="Only these assets, such as text and tei.")
    ocr: bool = Field(False, description="Run OCR on every page of the documents given by SHA1.")


class ListOptions(FilterOptions):
    failed: bool = Field(False, description="Only failures: not waits, nor assets that a format lacks.")
    assets: list[str] = Field([], description="Only these assets, such as text and tei.")
    flags: list[str] = Field([], description="Only documents with one of these flags, such as truncated.")
    hosts: list[str] = Field([], description="Only documents captured at these hosts or their subdomains.")
    updated_since: str = Field("", description="Only results recorded on or after this date.")


class ResumeOptions(DryRunOptions):
    lanes: list[str] = Field([], description="Any of local, ocr, grobid and rerun. Default: all.")


class PauseOptions(ResumeOptions):
    reason: str = Field("", description="A note that `status` and the sensors show.")


class ForgetOptions(DryRunOptions):
    sha1s: list[str] = Field([], description="The SHA1s of the documents to delete.")
    reason: str = Field("", description="A note that is stored permanently. Omit titles and URLs.")


class RerunOptions(FilterOptions):
    asset: str = Field("tei", description="text, thumbnail, tei, metadata, weblinks or markdown.")


class TrialOptions(FilterOptions):
    asset: str = Field("tei", description="tei or text.")
    documents: int = Field(100, description="The number of outdated documents to sample.")
    report: str = Field("", description="An .html file for a copy of the report.")


class RollbackOptions(DryRunOptions, FilterOptions):
    asset: str = Field("tei", description="text, thumbnail, tei or markdown.")


class VerifyOptions(DryRunOptions, FilterOptions):
    assets: list[str] = Field([], description="Any of pdf, text, thumbnail, tei and markdown. Default: all.")
    sample: int = Field(0, description="Check only this many random objects of each asset. 0 checks all.")
    force: bool = Field(False, description="Continue even if every object is missing or altered.")


class AdoptOptions(DryRunOptions):
    urlmap_file: str = Field("", description="The Go blobproc's SQLite URL map. Default: server.urlmap_file.")
    source: str = Field("adopted", description="The source label to record for these documents.")


class ShardOptions(Options):
    shard_bits: int = Field(8, description="giashard: use 2^N shards.")
    suffix_list: str = Field("", description="giashard: a file that replaces the Public Suffix List.")
    extra_suffixes: str = Field("", description="giashard: a file of rules to add to the suffix list.")


class ExportFilterOptions(Options):
    statuses: list[str] = Field([], description="Only texts with these statuses, or `all`. Default: success.")
    sources: list[str] = Field([], description="Only documents that first arrived with these source labels.")
    languages: list[str] = Field([], description="Only these languages, as ISO 639-1 codes such as en.")
    changed_since: str = Field(
        "", description="Only documents changed at or after this UTC time, such as 2027-01-31T18:00."
    )
    media_types: list[str] = Field([], description="Only these media types, such as pdf, docx or image/*.")
    flags: list[str] = Field([], description="Only texts with one of these flags, such as ocr.")
    without_flags: list[str] = Field([], description="Only texts with none of these flags, such as garbled.")
    min_words: int = Field(0, description="Only texts with at least this many words.")
    max_words: int = Field(0, description="Only texts with at most this many words. 0 sets no limit.")
    min_confidence: float = Field(
        0.0, description="Only documents with GROBID's TEI, or built-in TEI of this confidence, from 0 to 1."
    )
    include_empty: bool = Field(False, description="Also export blank pages, placeholders and OCR noise.")


class ExportOptions(DryRunOptions, ExportFilterOptions, ShardOptions):
    output: str = Field(
        "", description="A directory or s3://BUCKET/PREFIX. Default: a subdirectory of export.dir."
    )
    replace: bool = Field(
        False, description="Overwrite an export that was made with other filters or inputs."
    )
    batch_mib: float = Field(100.0, description="giashard: the uncompressed size of a batch, in MiB.")
    columns: str = Field(
        "",
        description="The columns, such as file_name,authors,doi or default,markdown or all. "
        "Default: all but fingerprint, "
        "references, markdown and tei; for giashard, url,mime,plain_text,id.",
    )


class SendWeblinksOptions(DryRunOptions):
    limit: int = Field(0, description="Stop after this many URLs. 0 sets no limit.")
    minutes: float = Field(30.0, description="Stop after this many minutes. 0 sets no limit.")
    retry: bool = Field(False, description="End the backoff, and resend failed and unconfirmed URLs.")
