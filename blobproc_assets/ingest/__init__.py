"""Writing documents to the spool, and registering spooled files in the catalog."""
