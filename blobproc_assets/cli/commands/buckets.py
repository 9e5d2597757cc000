"""The command `set-buckets`."""

from argparse import Namespace
from dataclasses import asdict

from blobproc_assets.cli.output import print_json, print_line
from blobproc_assets.formatting import format_count
from blobproc_assets.installation import Installation
from blobproc_assets.maintenance.bucket_changes import change_buckets
from blobproc_assets.progress_bar import create_progress_bar
from blobproc_assets.settings.model import Settings


def set_buckets(arguments: Namespace, settings: Settings) -> None:
    with Installation(settings) as installation, create_progress_bar("check", " objects") as bar:
        change = change_buckets(installation, arguments.dry_run, arguments.force, bar.update)
    if arguments.json:
        print_json(asdict(change))
    elif not change.changed_settings:
        print_line("The catalog records these buckets already.")
    else:
        print_line(
            f"Checked {format_count(change.checked_count, 'object')}; {change.missing_count:,} missing."
        )
        verb = "Would set" if arguments.dry_run else "Set"
        for setting, (old_bucket, new_bucket) in change.changed_settings.items():
            print_line(f"{verb} {setting} to {new_bucket}" + (f", from {old_bucket}." if old_bucket else "."))
        print_line(
            "Use the new settings in every command. Delete the old copies, as `forget` will not reach them."
        )
