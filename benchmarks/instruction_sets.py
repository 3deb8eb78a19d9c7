"""One model's verdicts and times with numba held to what smaller x86 processors have, each from an empty cache."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cyclopts

from station.sim.boards import demo_board
from station.sim.folder import write_part_folder
from station.store.images import find_images
from station.teach.project import teach

# An empty feature list stops numba from adding this machine's features to the named processor's.
PROCESSORS = {
    "this machine": {},
    "AVX2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "", "OPENCV_CPU_DISABLE": "AVX512-SKX"},
    "SSE4.2": {"NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": "", "OPENCV_CPU_DISABLE": "AVX512-SKX,AVX2,FP16,AVX"},
}


def inspect_with(limits, model_file, images):
    with TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "station", "inspect", model_file, *images, "--json"]
        start = time.monotonic()
        done = subprocess.run(command, env=os.environ | limits | {"NUMBA_CACHE_DIR": cache}, capture_output=True)
    if done.returncode not in (0, 1):
        raise SystemExit(done.stderr.decode())
    return [json.loads(line) for line in done.stdout.splitlines()], time.monotonic() - start


def main(folder: Path | None = None):
    """`folder` has part.toml, train/ and test/. Without one, 200 rendered parts are judged."""
    with TemporaryDirectory() as scratch:
        folder = folder or write_part_folder(demo_board(), Path(scratch), train=30, test=100).parent
        model_file, images = Path(scratch, "part.model"), find_images([folder / "test"], True)
        teach(folder / "part.toml", find_images([folder / "train"], True), model_file)
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        native = None
        for name, limits in PROCESSORS.items():
            found, seconds = inspect_with(limits, model_file, images)
            native = native or found
            pairs = list(zip(found, native, strict=True))
            print(
                f"{name:<13} median {statistics.median(one['elapsed_ms'] for one in found):.2f} ms; "
                f"{sum(a['verdict'] == b['verdict'] for a, b in pairs)} of {len(pairs)} verdicts the same, "
                f"scores within {max(abs(a['score'] / b['score'] - 1) for a, b in pairs):.2%}; "
                f"{seconds:.0f} s with compiling",
                flush=True,
            )


if __name__ == "__main__":
    cyclopts.run(main)
