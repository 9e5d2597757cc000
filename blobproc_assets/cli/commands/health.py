"""The commands `doctor` and `check`. They must work when Dagster does not."""

from argparse import Namespace

from blobproc_assets.cli.output import print_report
from blobproc_assets.cli.progress import CommandProgress
from blobproc_assets.errors import ExitCode
from blobproc_assets.installation import Installation
from blobproc_assets.monitoring import doctor, health_checks
from blobproc_assets.operations.health import collect_check_results
from blobproc_assets.settings.model import Settings


def run_doctor(arguments: Namespace, settings: Settings) -> ExitCode:
    with Installation(settings) as installation, CommandProgress("doctor", " checks") as progress:
        report = collect_check_results(doctor.run_diagnostics(installation), progress)
    return print_report(report, arguments.json)


def run_checks(arguments: Namespace, settings: Settings) -> ExitCode:
    with Installation(settings) as installation, CommandProgress("check", " checks") as progress:
        results = (health_checks.run_check(installation, name) for name in health_checks.CHECKS)
        report = collect_check_results(results, progress)
    return print_report(report, arguments.json)
