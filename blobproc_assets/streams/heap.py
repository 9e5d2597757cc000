"""Tunes the allocator of a process that streams large chunks."""

_BLOCK_BYTES = 2**24


def raise_trim_threshold() -> None:
    """Keep freed memory in the heap. Otherwise each burst of chunks takes a page fault for every 4 kB.

    Freeing one large block raises glibc's trim threshold to twice its size. The block is never touched.
    """
    bytes(_BLOCK_BYTES)
