"""All Dagster code: definitions, resources, the IO manager, storage classes and the run launcher."""
