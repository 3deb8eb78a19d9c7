"""The `station` command. A command's module is imported only when it runs, so that the quick ones stay quick."""

import sys

from cyclopts import App

from station.errors import StationError

COMMANDS = {
    "demo": "Run a simulated line, with no hardware.",
    "capture": "Save teaching images from the station's camera.",
    "train": "Make a model from a part definition and images of good parts.",
    "inspect": "Judge image files.",
    "evaluate": "Measure escapes and false rejects on labelled images.",
    "bench": "Time a model on this machine.",
    "run": "Run the station.",
    "monitor": "Serve the operator's and the maintenance pages.",
    "status": "Show the running station's state.",
    "watch": "Follow the running station in a terminal.",
    "reset": "Clear latched stops and standing alarms.",
    "doctor": "Check a station's set-up.",
    "io": "Trace the PLC link, or test-fire an output.",
    "model": "Check, compare, activate and roll back models.",
    "history": "Search and export stored verdicts.",
    "replay": "Judge a stored part again.",
}


def main() -> None:
    app = App(name="station", help="Camera inspection for production lines.")
    for name, summary in COMMANDS.items():
        app.command(f"station.cli.{name}:command", name=name, help=summary)
    try:
        app()
    except StationError as error:
        print(f"station: {error}", file=sys.stderr)
        sys.exit(2)
