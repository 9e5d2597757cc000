"""The IO manager, through which every asset reads and writes artifacts by SHA1."""

import copy
import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import dagster as dg

from blobproc_assets.catalog import derivatives, takedowns
from blobproc_assets.documents import originals
from blobproc_assets.documents.takedown import USER_ASSETS, delete_content
from blobproc_assets.installation import Installation
from blobproc_assets.models import Asset, Sha1, Status
from blobproc_assets.orchestration.event_log import BulkEventLog
from blobproc_assets.pipeline.writer import ArtifactWriter, locate_object
from blobproc_assets.store.base import Store
from blobproc_assets.store.layout import STORED_ASSETS
from blobproc_assets.store_binding import check_store


class ArtifactIOManager(dg.IOManager):
    """Stores bytes unchanged, under sandcrawler's keys, in `store` or else the installation's store.

    An input annotated `bytes` receives its partition's content, and `dict` or `list` the parsed JSON. An
    input annotated `Artifacts`, or not annotated, receives a lazy mapping from SHA1 to bytes that omits
    documents without a result. An output is `bytes`, or for a range a mapping from SHA1 to bytes.

    One output would mark a whole range as materialized, so the built-in assets yield none. They write each
    document through `writer` when it is finished.
    """

    def __init__(self, installation: Installation, store: Store | None = None) -> None:
        if store:
            catalog, installation = installation.catalog, copy.copy(installation)
            installation.catalog, installation.store = catalog, store
        self.installation = installation
        """Reads from the store that `writer` writes to."""

    @cached_property
    def writer(self) -> ArtifactWriter:
        return ArtifactWriter(self.installation.store, self.installation.layout)

    def load_input(self, context: dg.InputContext) -> object:
        asset_name = context.asset_key.to_user_string()
        artifacts = Artifacts(self.installation, asset_name, context.asset_partition_keys)
        input_type = context.dagster_type.typing_type
        if input_type not in (bytes, dict, list):
            return artifacts
        if (sha1 := context.asset_partition_key) not in artifacts:
            raise dg.Failure(f"document {sha1} has no {asset_name}; `blobproc show {sha1}` prints the reason")
        return artifacts[sha1] if input_type is bytes else json.loads(artifacts[sha1])

    def handle_output(self, context: dg.OutputContext, obj: bytes | Mapping[Sha1, bytes]) -> None:
        asset_name, installation = context.asset_key.to_user_string(), self.installation
        check_store(installation)
        USER_ASSETS.save(installation.catalog, asset_name, True)
        contents = {context.asset_partition_key: obj} if isinstance(obj, bytes) else obj
        for sha1, content in contents.items():
            installation.store.put(installation.layout.locate_user_asset(asset_name, sha1), content)
        installation.store.flush()
        # Checked after the writes, since a takedown can happen at any time during the run.
        for sha1 in takedowns.list_tombstoned_sha1s(installation.catalog):
            if sha1 in contents:
                delete_content(installation, sha1)
        storage = context.step_context.instance.event_log_storage
        if context.has_asset_partitions and isinstance(storage, BulkEventLog):
            keys_without_output = set(context.asset_partition_keys).difference(contents)
            storage.discard_materializations(context.run_id, context.asset_key, keys_without_output)


class ArtifactIOManagerFactory(dg.ConfigurableIOManagerFactory[ArtifactIOManager]):
    """Reads and writes artifacts by SHA1, in S3 or in the data directory."""

    installation: dg.ResourceDependency[Installation]

    def create_io_manager(self, context: dg.InitResourceContext) -> ArtifactIOManager:
        return ArtifactIOManager(self.installation)


class Artifacts(Mapping[Sha1, bytes]):
    """The contents of one asset by SHA1, read on access."""

    def __init__(self, installation: Installation, asset_name: str, sha1s: Sequence[Sha1]) -> None:
        self._installation, self._asset_name, self._sha1s = installation, asset_name, sha1s
        self._builtin_asset = Asset(asset_name) if asset_name in Asset else None

    @cached_property
    def _available_sha1s(self) -> dict[Sha1, None]:
        """An ordered set."""
        layout, store = self._installation.layout, self._installation.store
        if not self._builtin_asset:
            return dict.fromkeys(
                sha1
                for sha1 in self._sha1s
                if store.get_size(layout.locate_user_asset(self._asset_name, sha1)) is not None
            )
        return dict.fromkeys(
            document.sha1
            for document in derivatives.load_documents(self._installation.catalog, self._sha1s)
            if document.get_derivative(self._builtin_asset).status is Status.SUCCESS
        )

    def __getitem__(self, sha1: Sha1) -> bytes:
        if sha1 not in self:
            raise KeyError(sha1)
        if (content := self._read_content(sha1)) is None:
            raise dg.Failure(
                f"the {self._asset_name} of document {sha1} is missing from the store; run `blobproc verify`"
            )
        return content

    def _read_content(self, sha1: Sha1) -> bytes | None:
        installation, asset = self._installation, self._builtin_asset
        if not asset:
            return installation.store.get(installation.layout.locate_user_asset(self._asset_name, sha1))
        if not (document := derivatives.load_document(installation.catalog, sha1)):
            return None
        if asset is Asset.PDF:
            with originals.open_original(installation, document) as file:
                return file.read() if file else None
        if asset in STORED_ASSETS:
            return installation.store.get(locate_object(installation.layout, document.get_derivative(asset)))
        return derivatives.load_contents(installation.catalog, asset, [sha1])[sha1].encode()

    def __contains__(self, sha1: object) -> bool:
        return sha1 in self._available_sha1s

    def __iter__(self) -> Iterator[Sha1]:
        return iter(self._available_sha1s)

    def __len__(self) -> int:
        return len(self._available_sha1s)
