"""Measurements, each run as `python -m benchmarks.NAME`."""

import os

# As in the `station` command. It must be set before numpy loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
