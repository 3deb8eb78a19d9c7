"""`station shadow`."""

from pathlib import Path
from typing import Literal

from station.cli.asking import ask_station
from station.cli.status import describe
from station.records.control import SetShadow


def command(switch: Literal["on", "off"], /, *, config: Path, minutes: float = 30) -> None:
    """Judge and record every part, but reject none. It ends by itself, and at a restart.

    Parameters
    ----------
    switch
        Start or end shadow mode.
    config
        The station's TOML file.
    minutes
        How long it lasts, up to 480.
    """
    print(describe(ask_station(config, SetShadow, minutes=minutes if switch == "on" else 0)))
