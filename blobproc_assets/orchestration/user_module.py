"""Loads the module that the setting `assets_module` names, and adds its definitions to the built-in ones."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

import dagster as dg
from dagster_shared.record import replace

from blobproc_assets.errors import SettingError
from blobproc_assets.models import Asset
from blobproc_assets.orchestration import names
from blobproc_assets.orchestration.user_sensor import create_sensor_definitions


def add_user_definitions(builtin: dg.Definitions, module_reference: str) -> dg.Definitions:
    """`module_reference` is a module's name, or the path of its file."""
    if not (module := _import_user_module(module_reference)):
        return builtin
    user = getattr(module, "defs", None)
    if not isinstance(user, dg.Definitions):
        user = dg.Definitions(assets=dg.load_assets_from_modules([module]))
    if names.get_asset_key(Asset.PDF) not in _list_asset_keys(user):  # The module has not merged them itself.
        resources = {**(builtin.resources or {}), **(user.resources or {})}
        user = dg.Definitions.merge(replace(builtin, resources=resources), user)
    user_keys = _list_asset_keys(user) - _list_asset_keys(builtin)
    assets = [asset for asset in _list_assets(user) if asset.keys & user_keys]
    return dg.Definitions.merge(user, create_sensor_definitions(assets))


def _import_user_module(module_reference: str) -> ModuleType | None:
    """Return None if the module is being imported, as when Dagster's own commands load it first."""
    path = Path(module_reference).expanduser()
    is_file = path.suffix == ".py"
    module_name, directory = (
        (path.stem, path.absolute().parent) if is_file else (module_reference, Path.cwd())
    )
    if (module := sys.modules.get(module_name)) and getattr(module.__spec__, "_initializing", False):
        return None
    sys.path.append(str(directory))  # Last, so that the user's files shadow no library.
    try:
        module = import_module(module_name)
    except Exception as error:
        raise SettingError(
            f"cannot import --assets-module {module_reference!r}: {type(error).__name__}: {error}"
        ) from error
    if is_file and not (module.__file__ and path.is_file() and path.samefile(module.__file__)):
        raise SettingError(f"--assets-module {module_reference!r} is shadowed by {module!r}; rename the file")
    return module


def _list_assets(definitions: dg.Definitions) -> list[dg.AssetsDefinition]:
    return [asset for asset in definitions.assets or () if isinstance(asset, dg.AssetsDefinition)]


def _list_asset_keys(definitions: dg.Definitions) -> set[dg.AssetKey]:
    return {key for asset in _list_assets(definitions) for key in asset.keys}
