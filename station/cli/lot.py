"""`station lot`."""

from pathlib import Path

from station.cli.asking import ask_station
from station.cli.status import describe
from station.records.control import SetLot


def command(lot: str, /, *, config: Path) -> None:
    """Set the lot that results are recorded under. It survives a restart.

    Parameters
    ----------
    lot
        Up to 64 characters; "" for none.
    config
        The station's TOML file.
    """
    print(describe(ask_station(config, SetLot, lot=lot)))
