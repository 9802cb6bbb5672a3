"""The machinery that every recipe runs on: nodes, their runner, the cache and fitting."""
