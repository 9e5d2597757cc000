"""Makes the UI's partition panel and asset overview show the observations of `catalog_status`.

Both show only the latest materialization, so a failed or waiting partition would show nothing, or an obsolete
result. The UI has no extension point, so three expressions in its JavaScript are replaced when the file is
served. A test fails when an upgrade of Dagster changes them.
"""

from importlib.resources import files
from pathlib import Path

from starlette.responses import Response
from starlette.routing import Route

_BUILD_DIRECTORY = Path(str(files("dagster_webserver")), "webapp/build")
_SCRIPT_PATH = "_next/static/chunks/2093.21106d17da884243.js"
_REPLACEMENTS = {
    # `o` is the partition's events, newest first, and `l` its materializations.
    "latestMaterialization:null!=(a=l[0])?a:null": (
        'latestMaterialization:o.find(e=>"ObservationEvent"===e.__typename&&!e.runId&&'
        "/^(Materializ(ed|ing)|Failed|Missing)$/.test(e.description))??l[0]??null"
    ),
    # `m` is the event selected above.
    '{intent:"success",children:"Materialized"}': (
        '"MaterializationEvent"===m.__typename?{intent:"success",children:"Materialized"}:'
        '{intent:{Materialized:"success",Failed:"danger"}[m.description]??"none",children:m.description}'
    ),
    # On the overview page, `f` is the latest materialization and `E` the latest observation.
    "hideEntriesShownOnOverview:!0,observations:[]": (
        "hideEntriesShownOnOverview:!0,observations:f&&E&&!E.runId&&!E.partition?[E]:[]"
    ),
}


def build_patched_script_route() -> Route:
    script = (_BUILD_DIRECTORY / _SCRIPT_PATH).read_text(encoding="utf-8")
    for original, replacement in _REPLACEMENTS.items():
        if (count := script.count(original)) != 1:
            raise ValueError(f"{_SCRIPT_PATH} contains {original!r} {count} times, expected once")
        script = script.replace(original, replacement)
    content, headers = script.encode(), {"Cache-Control": "private, max-age=3600"}
    return Route(f"/{_SCRIPT_PATH}", lambda _: Response(content, 200, headers, "application/javascript"))
