"""A simulated USB serial adapter: a pty behind a stable path, like those in /dev/serial/by-id."""

import os
import select
import threading
import time
import tty
from contextlib import suppress
from pathlib import Path


class PtyPort:
    """The far end of the station's serial port. Once unplugged it loses what is written, and reads nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._ends: tuple[int, ...] = ()
        self._lock = threading.Lock()
        self.plug()

    def plug(self) -> None:
        # Holding the station's end open too keeps reads from failing while no station runs.
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        self.path.symlink_to(os.ttyname(theirs))
        self._ends = (ours, theirs)

    def unplug(self) -> None:
        with self._lock:
            self.path.unlink(missing_ok=True)
            ends, self._ends = self._ends, ()
            for end in ends:
                os.close(end)

    def write(self, data: bytes) -> None:
        """What the station has no room for is lost, as on a wire."""
        with self._lock, suppress(BlockingIOError):
            if self._ends:
                os.write(self._ends[0], data)

    def read(self, timeout_s: float) -> bytes:
        if not (ends := self._ends):
            time.sleep(timeout_s)
            return b""
        with suppress(OSError):
            select.select(ends[:1], [], [], timeout_s)
            with self._lock:
                if self._ends:
                    return os.read(self._ends[0], 65536)
        return b""
