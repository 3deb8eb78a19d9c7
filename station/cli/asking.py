"""What the commands that talk to a running station have in common."""

import getpass
import os
from pathlib import Path

from station.bus.control_client import ask
from station.config.station import load_station_config
from station.config.toml_file import convert_table
from station.records.control import Request
from station.records.messages import Status


def ask_station(config: Path, kind: type[Request], timeout_s: float = 5, **fields: object) -> Status:
    """Check the user's values here, so that a mistake is explained whether or not the station runs."""
    request = convert_table({"actor": actor(), **fields}, kind)
    return ask(load_station_config(config).control_socket, request, timeout_s)


def actor() -> str:
    """Who the change log says it was."""
    try:
        user = os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        user = f"user {os.getuid()}"
    return f"{user} (command line)"
