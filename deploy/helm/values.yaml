# Values for Dagster's own chart, which runs the UI, the daemon and the code server. Receivers and Celery
# workers are in workloads.yaml. PostgreSQL, Redis, S3 and GROBID must be deployed separately: see docs/production.md.
#
#   helm upgrade --install blobproc dagster/dagster --version 1.13.27 --values values.yaml

dagster-user-deployments:
  enabled: true
  deployments:
    - name: blobproc
      image: &image
        repository: registry.example.org/blobproc # built from deploy/docker/Dockerfile
        tag: 2.0.0
        pullPolicy: IfNotPresent
      dagsterApiGrpcArgs: [--module-name, blobproc_assets.definitions]
      port: 3030
      envSecrets: &settings
        - name: blobproc # BLOBPROC_* variables
      resources:
        requests: {cpu: "1", memory: 1Gi}
        limits: {memory: 4Gi}
      # The data directory, for the exports and imports that are started in the UI. workloads.yaml has the claim.
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: blobproc-coordinator}
      volumeMounts:
        - {name: data, mountPath: /var/lib/blobproc}
      podSecurityContext: {runAsNonRoot: true, fsGroup: 1000}
      deploymentStrategy: {type: Recreate} # the volume is ReadWriteOnce

# These need our image and settings too, for the storage and launcher classes below.
dagsterWebserver:
  image: *image
  envSecrets: *settings
  # The image's `dagster-webserver` requires the token, so the chart's HTTP probe would get 401.
  readinessProbe:
    httpGet: null
    tcpSocket: {port: 3000}
  service:
    type: ClusterIP
    port: 3000
dagsterDaemon:
  image: *image
  envSecrets: *settings
  runCoordinator:
    enabled: true
    type: QueuedRunCoordinator
    config:
      queuedRunCoordinator:
        dequeueIntervalSeconds: 1
        maxConcurrentRuns: -1 # the sensors limit each lane themselves
        tagConcurrencyLimits:
          - key: dagster/backfill
            value: {applyLimitPerUniqueValue: true}
            limit: 2

# The chart's init containers wait for this server. blobproc reads the password from its own settings.
postgresql:
  enabled: false
  postgresqlHost: postgres.example.org
  postgresqlUsername: blobproc
  postgresqlDatabase: blobproc
  postgresqlScheme: postgresql+psycopg2

runLauncher:
  type: CustomRunLauncher
  config:
    customRunLauncher:
      module: blobproc_assets.orchestration.launcher
      class: LaneLauncher
      config: {}

computeLogManager:
  type: NoOpComputeLogManager

telemetry:
  enabled: false

# Appended to the chart's dagster.yaml, so these keys override the chart's.
additionalInstanceConfig:
  run_storage: {module: blobproc_assets.orchestration.postgres, class: PostgresRuns}
  event_log_storage: {module: blobproc_assets.orchestration.postgres, class: PostgresEventLog}
  schedule_storage: {module: blobproc_assets.orchestration.postgres, class: PostgresSchedules}
  run_monitoring:
    enabled: true
    poll_interval_seconds: 20
    start_timeout_seconds: 1000000000 # no timeout while a run waits for a worker
    cancel_timeout_seconds: 240
  run_retries: {enabled: true, max_retries: 5, retry_on_asset_or_op_failure: false}
  sensors: {use_threads: true, num_workers: 4}
  retention:
    sensor: {purge_after_days: 1}
    schedule: {purge_after_days: 7}
