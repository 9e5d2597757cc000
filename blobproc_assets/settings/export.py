"""Settings of exports."""

from pydantic import Field

from blobproc_assets.settings.field_types import AbsolutePath, Section


class ExportSettings(Section):
    dir: AbsolutePath | None = Field(
        None, description="output directory of the export assets; by default in the data directory"
    )
    suffix_list: AbsolutePath | None = Field(
        None, description="Public Suffix List file for giashard; by default the packaged list"
    )
