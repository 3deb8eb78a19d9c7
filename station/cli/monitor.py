"""`station monitor`"""

import getpass
import sys
from pathlib import Path

from cyclopts import App

from station.errors import StationError

command = App(name="monitor")


@command.default
def serve(*, config: Path, port: int | None = None) -> None:
    """Serve the operator's and the maintenance pages.

    Parameters
    ----------
    config
        The station's configuration file.
    port
        In place of the configured port. 0 takes any free one.
    """
    from station.daemon.logs import LogWriter
    from station.monitor import server

    with LogWriter(verbose=False):
        server.serve(config, port, lambda address: print(f"Monitor: {address}", flush=True))


@command.command
def password(*, config: Path) -> None:
    """Set the maintenance password, typed twice or piped in. Until there is one, the monitor is view-only.

    Parameters
    ----------
    config
        The station's configuration file.
    """
    from station.config.station import load_station_config
    from station.monitor.password import set_password

    history = load_station_config(config).history.path
    set_password(history, _ask_twice() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n"))
    print("The maintenance password is set.")


def _ask_twice() -> str:
    typed = getpass.getpass("New maintenance password: ")
    if getpass.getpass("Again: ") != typed:
        raise StationError("the two passwords differ, so nothing was changed")
    return typed
