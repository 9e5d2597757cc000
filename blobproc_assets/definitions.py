"""The code location. Its settings come from `BLOBPROC_*` variables and `blobproc.yaml`."""

from blobproc_assets.orchestration.build import build_definitions, tune_garbage_collector
from blobproc_assets.orchestration.user_module import add_user_definitions
from blobproc_assets.settings.loading import load_settings

_settings = load_settings()
defs = build_definitions(_settings)
if _settings.assets_module:  # The user's module may import this one, and then reads `defs` from above.
    defs = add_user_definitions(defs, _settings.assets_module)
tune_garbage_collector()
