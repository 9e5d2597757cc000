"""The capture index in the catalog.

Uploaded lines form a log-structured merge tree. A batch becomes a run of sorted, compressed blocks, a read
searches every run, and compaction bounds the number of runs. One row per line would take more than twice
the space, and a random write each. The catalog's own captures arrive singly, and have one row each.
"""
