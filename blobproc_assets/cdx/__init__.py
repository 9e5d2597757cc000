"""CDX parsing, URL keys and queries. Storage is in `catalog.cdx_index`."""
