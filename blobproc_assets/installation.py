"""The settings, with the spool, the catalog and the store that they name. Each opens on first use."""

import threading
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from blobproc_assets.errors import SettingError
from blobproc_assets.settings.model import Settings
from blobproc_assets.spool.files import Spool
from blobproc_assets.store.base import Store
from blobproc_assets.store.layout import Layout
from blobproc_assets.store.layout_description import describe_layout
from blobproc_assets.store.local import LocalStore

if TYPE_CHECKING:
    from blobproc_assets.catalog.database import Catalog


class Installation:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.spool = Spool(settings.spool_path)
        self.layout = Layout(settings.s3)
        self.stopping = threading.Event()
        """Set to shut down: work in progress finishes, and queued work stays pending."""

    def create_directories(self) -> None:
        try:
            self.settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.spool.create()
        except OSError as error:
            raise SettingError(
                f"cannot create {error.filename}: {error.strerror}; choose another --data-dir or --spool-dir"
            ) from None

    @cached_property
    def catalog(self) -> Catalog:
        from blobproc_assets.catalog.layout_record import check_layout
        from blobproc_assets.catalog.location import check_catalog, open_catalog

        if not (self.settings.catalog_url or self.settings.data_dir.is_dir()):
            self.create_directories()
        catalog = open_catalog(self.settings)
        catalog.before_first_use = partial(check_layout, layout=describe_layout(self.settings.s3))
        catalog.before_first_write = partial(check_catalog, self.settings, catalog)
        return catalog

    @cached_property
    def store(self) -> Store:
        if not self.settings.uses_s3:
            return LocalStore(self.settings.data_dir / "store")
        from blobproc_assets.store.s3 import S3Store, create_s3_client

        return S3Store(create_s3_client(self.settings.s3))

    def close(self) -> None:
        if "catalog" in vars(self):
            self.catalog.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
