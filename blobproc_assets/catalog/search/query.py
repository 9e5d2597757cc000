"""Ranked search whose cost does not depend on the number of matches.

Scoring every match, as BM25 does, takes seconds for a common word. Instead, matches come in tiers, from the
whole title down to the opening text. Within a tier, the newest matches are scored in blocks, until the page
is full.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, combinations
from typing import Any, Self

import sqlalchemy as sa

from blobproc_assets.catalog.database import Catalog
from blobproc_assets.catalog.schema.search import search_entries
from blobproc_assets.catalog.search.full_text_index import Condition, find_newest_matches
from blobproc_assets.catalog.search.terms import (
    HEADER_PREFIX,
    TITLE_PREFIX,
    build_name_key,
    build_title_key,
    list_pair_terms,
    list_terms,
    split_words,
)
from blobproc_assets.models import Sha1

_BLOCK_SIZE = 200
_MAX_QUERY_LENGTH = 1000
_MAX_TERMS = 32
_PARTIAL_MATCH_TERMS = range(4, 9)
"""A partial match needs the least of these counts in the query, and uses at most the greatest."""


@dataclass(frozen=True, slots=True)
class _Query:
    text: str
    words: list[str]
    terms: list[str]

    @classmethod
    def parse(cls, raw_text: str) -> Self:
        text = " ".join(raw_text.split())[:_MAX_QUERY_LENGTH]
        # CJK characters must be adjacent only where the query has no space between them.
        terms = dict.fromkeys(term for chunk in text.split() for term in list_terms(chunk))
        return cls(text, split_words(text), list(terms)[:_MAX_TERMS])

    def build_partial_match(self) -> Condition:
        """Match titles with all words but one, since a formula or a hyphen is often extracted differently."""
        terms = [TITLE_PREFIX + term for term in self.terms[: max(_PARTIAL_MATCH_TERMS)]]
        return list(combinations(terms, len(terms) - 1)) if len(terms) in _PARTIAL_MATCH_TERMS else []

    def score_entry(self, entry: Any) -> float:
        fields, body = f" {entry.field_terms} ", f" {entry.record_terms}  {entry.text_terms} "
        title_count = sum(f" {TITLE_PREFIX}{term} " in fields for term in self.terms)
        header_count = sum(f" {HEADER_PREFIX}{term} " in fields for term in self.terms)
        frequency = sum((count := body.count(f" {term} ")) / (count + 2) for term in self.terms)
        title_share = title_count / max(1, fields.count(f" {TITLE_PREFIX}"))
        phrase = f" {' '.join(self.words)} "
        phrase_bonus = (phrase in body) + body.startswith(phrase)  # the body starts with the title
        return (2 * title_count + header_count + frequency) / len(self.terms) + 2 * title_share + phrase_bonus


def find_matches(catalog: Catalog, text: str, offset: int, limit: int) -> list[Sha1]:
    """Return up to `limit` matches of `text`, best first, after skipping `offset` of them."""
    query, sha1s = _Query.parse(text), list[Sha1]()
    if not query.terms:
        return []
    with catalog.connect() as connection:
        block_start = 0
        for entry_ids in _iter_blocks(connection, query, offset + limit):
            if entry_ids and block_start + len(entry_ids) > offset:
                sha1s += _rank_block(connection, query, entry_ids)[max(0, offset - block_start) :]
            block_start += len(entry_ids)
    return sha1s[:limit]


def find_by_file_name(catalog: Catalog, file_name: str) -> list[Sha1]:
    """Return the newest documents that have `file_name`, ignoring case."""
    with catalog.connect() as connection:
        entry_ids = find_newest_matches(connection, [[build_name_key(file_name)]], _BLOCK_SIZE)
        query = sa.select(search_entries.c.sha1).where(search_entries.c.id.in_(entry_ids))
        return list(connection.scalars(query.order_by(search_entries.c.id.desc())))


def _iter_blocks(connection: sa.Connection, query: _Query, min_count: int) -> Iterator[Sequence[int]]:
    """Yield blocks of entry ids until they have `min_count` ids. Every page sees the same blocks."""
    seen_ids: set[int] = set()
    row_count = -(-min_count // _BLOCK_SIZE) * _BLOCK_SIZE
    for entry_ids in _iter_tiers(connection, query, row_count):
        for block in batched(entry_ids, _BLOCK_SIZE):
            new_ids = [entry_id for entry_id in block if entry_id not in seen_ids]
            yield new_ids
            seen_ids.update(new_ids)
            if len(seen_ids) >= min_count:
                return
    if not seen_ids and (condition := query.build_partial_match()):
        yield from batched(find_newest_matches(connection, condition, row_count), _BLOCK_SIZE)


def _iter_tiers(connection: sa.Connection, query: _Query, row_count: int) -> Iterator[list[int]]:
    """Yield the newest `row_count` matches of each tier, best tier first."""
    find_ids = partial(find_newest_matches, connection, limit=row_count)
    yield find_ids([[build_title_key(query.words)], [build_name_key(query.text)]])
    if phrase_terms := list_pair_terms(query.words)[:_MAX_TERMS]:
        yield find_ids([phrase_terms])
    # A tier with fewer than `row_count` matches costs a scan of whole posting lists. These three are nested,
    # so the widest such tier contains the narrower ones, and one scan suffices.
    tiers = [find_ids([query.terms])]
    for prefix in (HEADER_PREFIX, TITLE_PREFIX):
        terms = [prefix + term for term in query.terms]
        is_complete = len(tiers[-1]) < row_count
        tiers.append(_filter_entries(connection, tiers[-1], terms) if is_complete else find_ids([terms]))
    yield from reversed(tiers)


def _filter_entries(connection: sa.Connection, entry_ids: list[int], field_terms: list[str]) -> list[int]:
    """Return those of `entry_ids` that have all of `field_terms`, newest first."""
    if not entry_ids:
        return []
    query = sa.select(*search_entries.c["id", "field_terms"]).where(search_entries.c.id.in_(entry_ids))
    rows = connection.execute(query.order_by(search_entries.c.id.desc()))
    return [entry_id for entry_id, raw_terms in rows if set(raw_terms.split()).issuperset(field_terms)]


def _rank_block(connection: sa.Connection, query: _Query, entry_ids: Sequence[int]) -> list[Sha1]:
    entries = connection.execute(sa.select(search_entries).where(search_entries.c.id.in_(entry_ids))).all()
    entries = sorted(entries, key=lambda entry: (query.score_entry(entry), entry.id), reverse=True)
    return [entry.sha1 for entry in entries]
