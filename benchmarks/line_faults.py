"""Faults to inject into a simulated line. Each lasts for the body of a `with`."""

import os
import random
import signal
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event, Thread

from benchmarks.processes import family


@contextmanager
def camera_fault(fault, line):
    line.camera.fault = fault
    yield
    line.camera.fault = None


@contextmanager
def link_unplugged(line):
    line.plc.port.unplug()
    yield
    line.plc.port.plug()


@contextmanager
def link_noise(line):
    """Bursts of random bytes between the triggers."""
    over, noise = Event(), random.Random(0)

    def crackle():
        while not over.wait(noise.uniform(0, 0.02)):
            line.plc.port.write(noise.randbytes(noise.randrange(1, 200)))

    thread = Thread(target=crackle, daemon=True)
    thread.start()
    yield
    over.set()
    thread.join()


@contextmanager
def signalled(members, first, last, line):
    pids = [process.pid for process in family(line.station)[members]]
    _signal(pids, first)
    try:
        yield
    finally:
        if last:
            _signal(pids, last)


@contextmanager
def daemon_killed(line):
    line.station.kill()
    yield
    line.start()


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


DAEMON, CAPTURE, BOTH = slice(1), slice(1, None), slice(None)

# Through these, every trigger must still get its one reply.
SURVIVABLE = {
    **{f"camera {fault}": partial(camera_fault, fault) for fault in ("unplugged", "hung", "frozen", "no-signal")},
    "link noise": link_noise,
    "daemon stalled": partial(signalled, DAEMON, signal.SIGSTOP, signal.SIGCONT),
    "capture stalled": partial(signalled, CAPTURE, signal.SIGSTOP, signal.SIGCONT),
    "both stalled": partial(signalled, BOTH, signal.SIGSTOP, signal.SIGCONT),
    "capture killed": partial(signalled, CAPTURE, signal.SIGKILL, None),
}
FAULTS = SURVIVABLE | {"link unplugged": link_unplugged, "daemon killed": daemon_killed}
