"""Settings of the capture index."""

from pydantic import Field, NonNegativeInt, PositiveInt

from blobproc_assets.settings.field_types import Section


class CdxSettings(Section):
    max_post_size: NonNegativeInt = Field(
        2 * 2**30, description="maximum size in bytes of one POST of CDX lines; 0 for no limit"
    )
    processes: PositiveInt = Field(
        2, description="size of each process pool, for large queries and for large POSTs"
    )
