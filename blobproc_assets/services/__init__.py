"""Process supervision and entry points for `up`, `serve` and `worker`."""
