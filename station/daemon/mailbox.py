"""How other threads, and signals, reach the loop thread."""

import os
import signal
from collections import deque
from collections.abc import Callable


class Mailbox:
    """Readable while something waits to be run. It lasts as long as the process, since any thread may still post."""

    def __init__(self) -> None:
        self.stop_asked = False
        self._bell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._waiting: deque[Callable[[], object]] = deque()

    def fileno(self) -> int:
        return self._bell

    def post(self, action: Callable[[], object]) -> None:
        self._waiting.append(action)
        self.wake()

    def wake(self) -> None:
        os.eventfd_write(self._bell, 1)

    def stop_on_signals(self) -> None:
        def stop(*_: object) -> None:
            self.stop_asked = True
            self.wake()

        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, stop)

    def run_posted(self) -> None:
        """Call only when readable."""
        os.eventfd_read(self._bell)
        while self._waiting:
            self._waiting.popleft()()
