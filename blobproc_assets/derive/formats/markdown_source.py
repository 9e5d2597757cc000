"""Turns the raw HTML in a Markdown file into text, and keeps the rest of its markup."""

import re

from markdown_it import MarkdownIt

_CODE_SPAN_OR_TAG = re.compile(r"(`[^`]+`)|<(?=[/!?]|[A-Za-z][A-Za-z0-9-]*+(?:[\s/>]|$))")


def escape_raw_html(source: str) -> str:
    if "<" not in source or not (line_indexes := _find_html_lines(source)):
        return source
    escaped_source = "\n".join(
        _CODE_SPAN_OR_TAG.sub(lambda match: match[1] or "&lt;", line) if index in line_indexes else line
        for index, line in enumerate(source.split("\n"))
    )
    # The end of an HTML block can move the start of a code block, and so expose more HTML.
    return source.replace("<", "&lt;") if _find_html_lines(escaped_source) else escaped_source


def _find_html_lines(source: str) -> set[int]:
    return {
        index
        for token in MarkdownIt("commonmark").enable("table").parse(source)
        if token.type == "html_block" or any(child.type == "html_inline" for child in token.children or ())
        for index in range(*token.map or (0, 0))
    }
