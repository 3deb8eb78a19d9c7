"""`station program`."""

from pathlib import Path

from station.cli.asking import ask_station
from station.cli.status import describe
from station.records.control import SelectProgram


def command(number: int, /, *, config: Path) -> None:
    """Change over to a numbered program, as the PLC would. If that fails, the station is not ready.

    Parameters
    ----------
    number
        The program; 0 is the file at the model path.
    config
        The station's TOML file.
    """
    print(describe(ask_station(config, SelectProgram, timeout_s=90, program=number)))
