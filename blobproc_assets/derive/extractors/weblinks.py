"""The `weblinks` derivative: a sorted JSON list of the URLs in a document's text and hyperlinks."""

import json

from blobproc_assets.derive.extractors import Extraction
from blobproc_assets.derive.input_document import InputDocument
from blobproc_assets.derive.urls.finder import find_urls


def extract_weblinks(document: InputDocument) -> Extraction:
    content = document.content
    urls = find_urls(content.pages, content.links, document.vocabulary, is_typeset=document.is_typeset)
    return Extraction(json.dumps(urls, ensure_ascii=False).encode(), {"links": len(urls)}, content)
