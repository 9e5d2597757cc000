"""Exceptions for system failures and invalid input. A bad document is not one: see `models.Status`."""

from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    INTERRUPTED = 130


class BlobprocError(Exception):
    """An expected error. Its message names the cause and the remedy, and is shown without a traceback."""


class SettingError(BlobprocError):
    """A flag, an environment variable or the configuration file has an invalid value."""


class InputError(BlobprocError):
    """A file, line or argument supplied by the user is invalid."""


class Outage(BlobprocError):
    """A dependency is temporarily unavailable. The work stays pending and is retried."""


class StoreUnavailable(Outage):
    pass


class StoreMismatch(StoreUnavailable):
    """The configured buckets are not the ones that hold the catalog's objects."""


class CatalogUnavailable(Outage):
    pass


class GrobidUnavailable(Outage):
    pass


class SpoolUnavailable(Outage):
    pass


class WorkersUnavailable(Outage):
    pass
