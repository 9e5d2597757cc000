# The Dagster instance. `blobproc` writes a copy into its data directory at each start.
telemetry:
  enabled: false
nux:
  enabled: false

instance_class: {module: blobproc_assets.orchestration.catalog_status, class: CatalogInstance}
run_storage: {module: blobproc_assets.orchestration.sqlite, class: SqliteRuns}
event_log_storage: {module: blobproc_assets.orchestration.event_log, class: SqliteEventLog}
schedule_storage: {module: blobproc_assets.orchestration.sqlite, class: SqliteSchedules}

# Runs log through Dagster events. Capturing stdout and stderr would add two processes per run.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# Suppresses step events on standard error. The UI still shows them.
python_logs:
  python_log_level: INFO

run_queue:
  dequeue_interval_seconds: 1
  # The sensors limit concurrency per lane, so that no lane blocks another.
  max_concurrent_runs: -1
  tag_concurrency_limits:
    - key: dagster/backfill
      value:
        applyLimitPerUniqueValue: true
      limit: 2

run_monitoring:
  enabled: true
  poll_interval_seconds: 20
  start_timeout_seconds: 90
  cancel_timeout_seconds: 240

# Retry only runs whose process crashed. A retry resumes from the catalog.
run_retries:
  enabled: true
  max_retries: 5
  retry_on_asset_or_op_failure: false

sensors:
  use_threads: true
  num_workers: 4

retention:
  sensor:
    purge_after_days: 1
  schedule:
    purge_after_days: 7
