# One host: blobproc, PostgreSQL, SeaweedFS and GROBID. There are no default passwords. In this directory:
#
#   (umask 077; for name in TOKEN POSTGRES_PASSWORD S3_SECRET_KEY; do echo "$name=$(openssl rand -hex 24)"; done > .env)
#   docker compose up --detach
#
# Only blobproc's ports are published, on loopback unless .env has a line such as PUBLISH_ON=0.0.0.0.
name: blobproc

x-service: &service
  init: true
  restart: unless-stopped
  logging:
    driver: local

services:
  blobproc:
    <<: *service
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
    init: false # the image runs tini
    mem_limit: ${BLOBPROC_MEMORY:-8g}
    stop_grace_period: 1m
    ports:
      - ${PUBLISH_ON:-127.0.0.1}:8000:8000
      - ${PUBLISH_ON:-127.0.0.1}:3000:3000
    environment:
      # A given token protects uploads too, and stays out of the container's log.
      BLOBPROC_SERVER_TOKEN: ${TOKEN:?write .env as the top of compose.yaml shows}
      BLOBPROC_CATALOG_URL: postgresql://blobproc:${POSTGRES_PASSWORD:?}@postgres/blobproc
      BLOBPROC_S3_ENDPOINT: seaweedfs:8333
      BLOBPROC_S3_ACCESS_KEY: blobproc
      BLOBPROC_S3_SECRET_KEY: ${S3_SECRET_KEY:?}
      BLOBPROC_GROBID_HOST: http://grobid:8070
      BLOBPROC_PROCESSING_WORKERS: ${WORKERS:-4}
    volumes:
      - blobproc:/var/lib/blobproc
    # No health condition is needed: uploads are spooled until these services are ready.
    depends_on: [postgres, seaweedfs, grobid]

  postgres:
    <<: *service
    image: postgres:15
    mem_limit: 2g
    shm_size: 256m
    environment:
      POSTGRES_USER: blobproc
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql/data

  seaweedfs:
    <<: *service
    image: chrislusf/seaweedfs:4.18
    mem_limit: 2g
    # Each bucket allocates seven volumes at once, and the default maximum is eight in total.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.config=/etc/seaweedfs/identities.json
    configs:
      - source: identities
        target: /etc/seaweedfs/identities.json
    volumes:
      - seaweedfs:/data

  grobid:
    <<: *service # its PDF converter leaves zombies without an init process, and its memory use is unbounded
    image: grobid/grobid:0.9.1-crf
    mem_limit: ${GROBID_MEMORY:-8g}
    ulimits:
      core: 0

configs:
  identities:
    content: |
      {"identities": [{
        "name": "blobproc",
        "credentials": [{"accessKey": "blobproc", "secretKey": "${S3_SECRET_KEY:?}"}],
        "actions": ["Admin", "Read", "Write", "List"]
      }]}

volumes:
  blobproc:
  postgres:
  seaweedfs:
