"""Settings of the health checks."""

from pydantic import Field, PositiveInt

from blobproc_assets.settings.field_types import Duration, Seconds, Section


class CheckSettings(Section):
    max_backlog_age: Duration = Field(
        Seconds(6 * 3600), gt=0, description="maximum time that a new document may stay queued"
    )
    max_failure_percent: float = Field(
        10, ge=0, le=100, description="maximum percentage of failed documents since yesterday"
    )
    min_coverage_percent: float = Field(
        90, ge=0, le=100, description="minimum percentage of readable documents that have each derivative"
    )
    sample: PositiveInt = Field(
        20, description="number of objects per asset that the stored_objects check verifies"
    )
