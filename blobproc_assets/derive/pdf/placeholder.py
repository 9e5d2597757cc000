"""Detects a PDF whose only page is a notice that stands in for content that could not be read."""

import re

from blobproc_assets.derive.content import Content
from blobproc_assets.models import Status

_MAX_WORDS, _MAX_WORDS_WITH_ONE_PHRASE = 200, 8
_PHRASES = (
    r"this (pdf )?(file|document|pdf) (is|has been) (protected|encrypted)(?! by copyright| under)",
    r"(different|compatible|supported|latest version of)( pdf| adobe| acrobat)* (reader|viewer)",
    r"(reader|viewer)\b.{0,40}(does not support|may not be able to display)",
    r"please wait ?(\.\.\.|…)",
    r"requires (adobe|acrobat) (acrobat|reader)",
    r"(do not|may not) have the (adobe|acrobat) reader",
)


def is_placeholder(content: Content, word_count: int) -> bool:
    """A placeholder is the cover of a portfolio with no readable file, or asks for another viewer."""
    if len(content.pages) != 1 or word_count > _MAX_WORDS:
        return False
    if content.attachments:
        return all(attachment.status is not Status.SUCCESS for attachment in content.attachments)
    text = " ".join(content.pages[0].lower().split())
    phrase_count = sum(bool(re.search(phrase, text)) for phrase in _PHRASES)
    return phrase_count >= (1 if word_count <= _MAX_WORDS_WITH_ONE_PHRASE else 2)
