"""The options models as Dagster run config. The Launchpad shows them as each job's form."""

import dagster as dg

from blobproc_assets import options


class AdoptConfig(options.AdoptOptions, dg.Config): ...


# With three bases, pydantic's mypy plugin generates conflicting definitions of `model_construct`.
class ExportConfig(options.ExportOptions, dg.Config): ...  # type: ignore[misc]


class FetchConfig(options.FetchOptions, dg.Config): ...


class FilterConfig(options.FilterOptions, dg.Config): ...


class ForgetConfig(options.ForgetOptions, dg.Config): ...


class IngestConfig(options.IngestOptions, dg.Config): ...


class PauseConfig(options.PauseOptions, dg.Config): ...


class RerunConfig(options.RerunOptions, dg.Config): ...


class ResumeConfig(options.ResumeOptions, dg.Config): ...


class RetryConfig(options.RetryOptions, dg.Config): ...


class RollbackConfig(options.RollbackOptions, dg.Config): ...


class SendWeblinksConfig(options.SendWeblinksOptions, dg.Config): ...


class TrialConfig(options.TrialOptions, dg.Config): ...


class VerifyConfig(options.VerifyOptions, dg.Config): ...
