"""The spool: document files named by SHA1, and a journal of receipts. Uploads depend on nothing else."""
