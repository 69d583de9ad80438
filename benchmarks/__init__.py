"""Timings against other implementations. Run them as `python -m benchmarks.NAME`."""

import zoo  # noqa: F401  (before anything imports DGL)
