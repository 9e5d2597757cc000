"""Direct connections to the cluster's Redis, outside Celery."""

import redis

TIMEOUT_S = 5


def connect_redis(url: str) -> redis.Redis:
    """Return a client that does not retry, since every caller has its own retry loop."""
    return redis.Redis.from_url(url, retry=None, socket_timeout=TIMEOUT_S, socket_connect_timeout=TIMEOUT_S)
