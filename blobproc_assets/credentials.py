"""Removes user names and passwords from URLs."""

import re

# The first alternative matches a password that is not percent-encoded, and may contain a slash or a space. A
# digit after the colon begins a port instead. The length limit keeps the search linear.
_USERINFO = re.compile(r"(?:(?<=://)|(?<=\A//))(?:[^/?#\s:@\[]*:(?![\d\s/])[^@\n]{1,256}@|[^/?#\s]*@)+")


def strip_credentials(text: str) -> str:
    """Return `text`, a URL or a message, without the userinfo of any URL in it. Nothing else changes."""
    return _USERINFO.sub("", text) if "@" in text else text
