"""Assets, jobs and sensors. Each module has `create_definitions(settings)` and is listed in `build.py`.

Every run imports all of them, so import pandas and other slow modules inside function bodies.
"""

import warnings

import dagster as dg

# Decorators warn at import time. Dagster is pinned, so these APIs cannot change.
for _category in (dg.BetaWarning, dg.PreviewWarning):
    warnings.simplefilter("ignore", _category)
