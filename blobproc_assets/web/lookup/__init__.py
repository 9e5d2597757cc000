"""The lookup page: search, lists of documents and failures, and one document. It needs no JavaScript."""
