"""`station watch`."""

import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from rich.live import Live
from rich.text import Text

from station.bus.subscriber import Subscriber
from station.cli.status import describe
from station.cli.terminal import VERDICT_STYLES, out
from station.config.station import load_station_config
from station.records.messages import Event, Result, Status
from station.records.text import printable

REDRAW_S = 0.2
LOST_AFTER_S = 1.5


def command(*, config: Path) -> None:
    """Follow verdicts, events and the station's state, until Ctrl-C. Into a pipe it prints a line for each.

    Parameters
    ----------
    config
        The station's TOML file.
    """
    address = load_station_config(config).bus.results
    with suppress(KeyboardInterrupt), Subscriber(address) as bus, Live(console=out, auto_refresh=False) as live:
        status, heard_s, lost = None, time.monotonic(), False
        while True:
            lines: deque[Text] = deque()
            for message in bus.during(REDRAW_S):
                if isinstance(message, Status):
                    status, heard_s, lost = message, time.monotonic(), False
                else:
                    lines.append(_line(message))
            if not lost and time.monotonic() - heard_s > LOST_AFTER_S:
                status, lost = None, True
                lines.append(Text(printable(f"NO CONTACT with the station at {address}; waiting for it"), "bold red"))
            if lines:
                out.print(Text("\n").join(lines))
            live.update(Text(f"\n{describe(status)}", "" if status.ready else "yellow") if status else "", refresh=True)


def _line(message: Result | Event) -> Text:
    clock = f"{message.time.astimezone():%H:%M:%S.%f}"[:-3]
    if isinstance(message, Event):
        return Text(printable(f"{clock}  {message.kind}: {message.message} ({message.actor})"), "cyan")
    score = "" if message.score is None else f"{message.score:.2f}"
    details = f"{message.tag:12} {score:>6} {message.latency_ms:6.1f} ms  {message.reason}"
    return Text.assemble(clock, (f"  {message.verdict.upper():6}", VERDICT_STYLES[message.verdict]), printable(details))
