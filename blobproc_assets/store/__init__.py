"""Object stores for originals and derivatives: S3, or a local directory with the same buckets and keys."""
