import subprocess
import sys


def run_station(*arguments, timeout_s=180, **options):
    """Runs the real command to its end. Whatever the input, it must show no traceback."""
    command = [sys.executable, "-m", "station", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout_s, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done
