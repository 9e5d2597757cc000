# `blobproc config --show-defaults` lists every key. Only root and the group blobproc can read this directory.
data_dir: /var/lib/blobproc

# server:
#   addr: 0.0.0.0:8000          # for crawlers on other hosts
#   token: LONG-RANDOM-WORD     # protects uploads too; without it, `blobproc token` prints the generated one

# processing:
#   workers: 4                  # the number of cores

# Without an endpoint, artifacts go to /var/lib/blobproc/store.
# s3:
#   endpoint: localhost:8333
#   access_key: KEY
#   secret_key: SECRET

# Without a host, TEI is made by the built-in engine.
# grobid:
#   host: [http://localhost:8070]

# PostgreSQL for the catalog and Dagster; `blobproc move-catalog` migrates an existing catalog.
# catalog_url: postgresql://blobproc:PASSWORD@localhost/blobproc

# Sends runs to `blobproc worker` on other hosts.
# cluster:
#   broker_url: redis://:PASSWORD@localhost:6379/0
