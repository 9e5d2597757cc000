"""The identity of a GROBID host (version, revision and models), and the producer of its results."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from blobproc_assets.errors import GrobidUnavailable
from blobproc_assets.models import GROBID_PRODUCER_PREFIX
from blobproc_assets.settings.grobid import GrobidSettings

UNKNOWN = "unknown"
"""The version and revision of a build whose resources were not filled in, such as one run from an IDE."""
_VERSION = re.compile(rf"v?[0-9][\w.+-]{{0,63}}|{UNKNOWN}")
_REVISION = re.compile(r"[\w.+/-]{1,64}")
# The models behind processFulltextDocument. Other clients can make a host load further ones at any time.
_FULLTEXT_MODELS = (
    *("affiliation-address", "citation", "copyright", "date", "figure", "fulltext"),
    *("funding-acknowledgement", "header", "license", "name-citation", "name-header"),
    *("reference-segmenter", "segmentation", "table"),
)


@dataclass(frozen=True, slots=True)
class HostIdentity:
    version: str
    revision: str = ""
    """The output of `git describe`, reported from 0.8.2."""
    delft_models: tuple[str, ...] = ()
    """The models that use deep learning instead of CRF, reported from 0.9.0."""

    @classmethod
    def from_version_response(cls, body: str) -> Self:
        """Parse the body of /api/version, which is plain text up to 0.8.1 and then JSON."""
        version, revision = body, ""
        with suppress(ValueError, KeyError, TypeError):
            fields = json.loads(body)
            version, revision = str(fields["version"]), str(fields.get("revision") or "")
        if not _VERSION.fullmatch(version):
            raise GrobidUnavailable(
                "GET /api/version returned no version. Check that grobid.host is GROBID's URL"
            )
        return cls(version, revision if _REVISION.fullmatch(revision) else "")

    def with_models(self, health_body: str) -> Self:
        """Add the models in the body of /api/health, if it lists any."""
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            engines = json.loads(health_body)["models"]["loaded"]
            models = tuple(name for name in _FULLTEXT_MODELS if engines.get(name) == "delft")
            return replace(self, delft_models=models)
        return self

    def is_older_than(self, *release: int) -> bool:
        return self.version != UNKNOWN and tuple(map(int, re.findall(r"\d+", self.version))) < release

    def format_base_producer(self, settings: GrobidSettings) -> str:
        """Return the version and the consolidation, such as `grobid/0.9.1 consolidate=header:1`."""
        levels = get_consolidation_levels(settings)
        if self.is_older_than(0, 8):
            del levels["funders"]  # such a host ignores consolidateFunders
        consolidation = "+".join(f"{part}:{level}" for part, level in levels.items() if level)
        return f"{GROBID_PRODUCER_PREFIX}{self.version} consolidate={consolidation or 0}"

    def format_producer(self, settings: GrobidSettings) -> str:
        """Return the base producer, followed by qualifiers such as `revision=a91ee48 delft=citation`."""
        qualifiers = {
            "revision": "" if self.revision in (self.version, UNKNOWN) else self.revision,
            "delft": "+".join(self.delft_models),
            "label": settings.label,
        }
        words = (f"{name}={value}" for name, value in qualifiers.items() if value)
        return " ".join([self.format_base_producer(settings), *words])


def get_consolidation_levels(settings: GrobidSettings) -> dict[str, int]:
    return {
        "header": settings.consolidate_header,
        "citations": settings.consolidate_citations,
        "funders": settings.consolidate_funders,
    }
