"""Builds Dagster's asset events, and the table rows of many events that differ only by partition.

Dagster takes 0.5 ms to build and serialize an event. So one template event is serialized, and each
partition's values are substituted into its JSON. A contract test compares the result with Dagster's own.
"""

import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import dagster as dg
from dagster._core.definitions.events import (
    AssetMaterializationFailure,
    AssetMaterializationFailureReason,
    AssetMaterializationFailureType,
)
from dagster._core.events import (
    AssetFailedToMaterializeData,
    AssetMaterializationPlannedData,
    AssetObservationData,
    EngineEventData,
    StepMaterializationData,
)


class Markdown(str):
    """Marks a metadata value that the UI renders as Markdown. Never use it for a document's own text."""


type MetadataValue = str | int | float
type EventMetadata = Mapping[str, MetadataValue]
type Row = dict[str, Any]


@dataclass(frozen=True, slots=True)
class PartitionEvent:
    partition: str
    metadata: EventMetadata = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)


_PARTITION_PLACEHOLDER = uuid.uuid4().hex
_TAGS_PLACEHOLDER = {"placeholder": "true"}
_SERIALIZED_TAGS_PLACEHOLDER = json.dumps(_TAGS_PLACEHOLDER)
_TIMESTAMP_PLACEHOLDER = 1.0
_STORED_TYPES = {
    str: ("TextMetadataEntryData", "text"),
    Markdown: ("MarkdownMetadataEntryData", "md_str"),
    bool: ("BoolMetadataEntryData", "value"),
    int: ("IntMetadataEntryData", "value"),
    float: ("FloatMetadataEntryData", "value"),
}


def to_dagster_metadata(metadata: EventMetadata) -> dict[str, Any]:
    return {
        label: dg.MetadataValue.md(value) if isinstance(value, Markdown) else value
        for label, value in metadata.items()
    }


def build_engine_event_data(metadata: Mapping[str, Any] | None) -> EngineEventData:
    return EngineEventData(metadata=metadata)


def build_log_entry(
    event_type: dg.DagsterEventType,
    data: Any,
    timestamp: float,
    run_id: str = "",
    job_name: str = "",
    step_key: str | None = None,
) -> dg.EventLogEntry:
    event = dg.DagsterEvent(event_type.value, job_name, step_key=step_key, event_specific_data=data)
    return dg.EventLogEntry(None, "DEBUG", "", run_id, timestamp, step_key, job_name, event)


def build_observation_entry(observation: dg.AssetObservation, timestamp: float) -> dg.EventLogEntry:
    """Return an entry that belongs to no run."""
    return build_log_entry(
        dg.DagsterEventType.ASSET_OBSERVATION, AssetObservationData(observation), timestamp
    )


def build_template_entry(
    event_type: dg.DagsterEventType, asset_key: dg.AssetKey, run_id: str, job_name: str, step_key: str | None
) -> dg.EventLogEntry:
    """Return a planned, materialization or failure event with the placeholders of `fill_template`."""
    data: object
    match event_type:
        case dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED:
            data = AssetMaterializationPlannedData(asset_key, _PARTITION_PLACEHOLDER)
        case dg.DagsterEventType.ASSET_FAILED_TO_MATERIALIZE:
            failure = AssetMaterializationFailure(
                asset_key,
                AssetMaterializationFailureType.FAILED,
                AssetMaterializationFailureReason.FAILED_TO_MATERIALIZE,
                partition=_PARTITION_PLACEHOLDER,
            )
            data = AssetFailedToMaterializeData(failure)
        case _:
            data = StepMaterializationData(
                dg.AssetMaterialization(asset_key, partition=_PARTITION_PLACEHOLDER, tags=_TAGS_PLACEHOLDER)
            )
    return build_log_entry(event_type, data, _TIMESTAMP_PLACEHOLDER, run_id, job_name, step_key)


def fill_template(template_row: Row, event: PartitionEvent, timestamp: float) -> Row:
    event_json = template_row["event"].replace(f'"{_PARTITION_PLACEHOLDER}"', json.dumps(event.partition))
    event_json = event_json.replace(f'"timestamp": {_TIMESTAMP_PLACEHOLDER}', f'"timestamp": {timestamp}')
    event_json = event_json.replace(_SERIALIZED_TAGS_PLACEHOLDER, json.dumps(event.tags or None))
    if event.metadata:
        entries = json.dumps([_serialize_entry(*item) for item in event.metadata.items()])
        event_json = event_json.replace('"metadata_entries": []', f'"metadata_entries": {entries}')
    stored_time = datetime.fromtimestamp(timestamp, UTC).replace(tzinfo=None)
    return template_row | {"partition": event.partition, "event": event_json, "timestamp": stored_time}


def _serialize_entry(label: str, value: MetadataValue) -> Row:
    class_name, field_name = _STORED_TYPES.get(type(value), _STORED_TYPES[str])
    return {
        "__class__": "EventMetadataEntry",
        "description": None,
        "entry_data": {"__class__": class_name, field_name: value},
        "label": label,
    }
