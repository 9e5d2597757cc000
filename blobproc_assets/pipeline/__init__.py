"""Processing of leased batches, from the spool to the store, without Dagster."""
