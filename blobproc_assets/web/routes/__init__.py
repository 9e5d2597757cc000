"""Each module defines `build_routes(installation)`, and is listed in `web.app`.

A route needs the token unless it is an `access.OpenRoute` or an `access.LoopbackRoute`.
Handlers import SQLAlchemy (190 ms) and the Tika backend (80 ms) on first use, so that uploads start sooner.
"""
