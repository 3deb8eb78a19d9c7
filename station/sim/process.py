"""A `station` command running beside the simulator, as a service manager would run it."""

import ctypes
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from station.camera.capture import PR_SET_PDEATHSIG
from station.errors import StationError

STOP_TIMEOUT_S = 15

# A daemon that outlived a killed simulator would reopen its pty's number, by then some other program's terminal.
_end_with_parent = partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, int(signal.SIGKILL))


class StationProcess:
    """Standard output and error are added to `log`. The command and its children form one process group.

    It is killed if the thread that started it ends.
    """

    def __init__(self, log: Path, *arguments: str | Path) -> None:
        self.log, self._name = log, arguments[0]
        with log.open("ab") as stream:
            command = [sys.executable, "-m", "station", *arguments]
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                process_group=0,
                preexec_fn=_end_with_parent,
            )
        self.pid = self._process.pid

    def check_running(self) -> None:
        if (code := self._process.poll()) is not None:
            last_lines = self.log.read_text(errors="replace")[-2000:]
            raise StationError(f"`station {self._name}` ended with code {code}:\n{last_lines}")

    def wait_for_output(self, pattern: str) -> str:
        """The first group of the pattern's first match in the log."""
        while not (match := re.search(pattern, self.log.read_text(errors="replace"))):
            self.check_running()
            time.sleep(0.05)
        return match[1]

    def signal_group(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def kill(self) -> None:
        """Kill -9 of the main process alone, which leaves its children to notice by themselves."""
        self._process.kill()
        self._process.wait()

    def stop(self) -> int:
        """SIGTERM, then SIGKILL for whatever is left. Returns the exit code."""
        if self._process.returncode is None:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(STOP_TIMEOUT_S)
            self.signal_group(signal.SIGKILL)
        return self._process.wait()
