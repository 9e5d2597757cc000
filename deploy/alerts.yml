# Prometheus alerting rules for the receiver's /metrics, scraped as the job `blobproc`.
# The scrape needs the token that `blobproc token` prints; see docs/monitoring.md.
# Thresholds follow the defaults of the `checks` settings. See docs/monitoring.md.
groups:
  - name: blobproc-uploads
    rules:
      - alert: BlobprocReceiverDown
        expr: up{job="blobproc"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The receiver {{ $labels.instance }} is unreachable"
          description: Uploads are failing. Start the receiver, then import the missed PDFs with `blobproc fetch` on the WARCs.
      - alert: BlobprocRefusingUploads
        expr: blobproc_accepting_uploads == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is rejecting uploads"
          description: GET /health on that receiver returns the reason.
      - alert: BlobprocUploadsRefused
        expr: sum without (status) (increase(blobproc_uploads_total{status=~"429|500"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} rejected uploads with HTTP 429 or 500"
          description: The receiver's log has the URL of each rejected upload.
      - alert: BlobprocSpoolFillingUp
        expr: blobproc_spool_full_in_seconds < 6 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The spool of {{ $labels.instance }} is full in {{ $value | humanizeDuration }}"
          description: See `blobproc status` for why it does not drain, or free some space.
      - alert: BlobprocDiskLow
        expr: blobproc_disk_free_bytes / blobproc_disk_size_bytes < 0.15
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.disk }} disk has {{ $value | humanizePercentage }} free"
          description: By default, uploads are refused when the spool's disk has under 10% free.

  - name: blobproc-processing
    rules:
      - alert: BlobprocCatalogDown
        expr: blobproc_catalog_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The catalog is unreachable
          description: Uploads are safe in the spool, but nothing is processed. Run `blobproc doctor`.
      - alert: BlobprocIntakeStalled
        expr: blobproc_intake_age_seconds > 30 * 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Nothing has read the spool of {{ $labels.instance }} for {{ $value | humanizeDuration }}"
          description: Check that the Dagster daemon runs and the `spool` sensor is on.
      - alert: BlobprocBacklogOld
        expr: max by (job, lane) (blobproc_backlog_age_seconds) > 6 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Documents have waited {{ $value | humanizeDuration }} in the {{ $labels.lane }} lane"
          description: "`blobproc status` shows why the lane is blocked."
      - alert: BlobprocPaused
        expr: max by (job, lane) (blobproc_paused) == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.lane }} has been paused for six hours"
          description: "`blobproc status` prints the reason, and `blobproc resume` ends the pause."
      - alert: BlobprocFailuresHigh
        # Every receiver reports the whole catalog, hence `max`.
        expr: |
          (
            max by (job, asset) (sum without (status) (
              delta(blobproc_derivatives{status=~"timeout|bad-pdf|parse-error|too-large"}[1h])
            )) >= 5
          )
          / max by (job, asset) (sum without (status) (delta(blobproc_derivatives{status!="pending"}[1h])))
          > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.asset }} failed for {{ $value | humanizePercentage }} of the last hour's documents"
          description: The receiver's /lookup page lists the reasons. Fix the cause, then run `blobproc retry`.
