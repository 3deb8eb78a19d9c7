"""Records what this release writes, for every later one to open: `python -m tests.store.make_release_fixture`.

Run it just before a release, and never again for that version.
"""

import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import msgspec

from station.bus.control_client import ask
from station.records.control import SetLot
from station.sim.assembly import Defect
from station.sim.boards import small_board
from station.sim.line import SimulatedLine
from station.sim.taught import teach_model_file

RELEASES = Path(__file__).with_name("releases")
SETTINGS = {"line": {"budget_ms": 3000, "frame_wait_ms": 2000, "stop_after_fails": 2}}


def main():
    """A good part, two bad ones that latch a stop, and a part that the stop refuses."""
    with tempfile.TemporaryDirectory() as name:
        model_file = teach_model_file(small_board(), Path(name) / "teach", images=20)
        with SimulatedLine(Path(name) / "line", small_board(), model_file, SETTINGS) as line:
            line.start()
            line.wait_ready()
            ask(line.config.control_socket, SetLot(lot="Lot é 7", actor="fixture"))
            parts = [(), (Defect("r1", "missing"),), (Defect("c1", "missing"),), ()]
            results = [line.result(line.present(*defects).tag) for defects in parts]
        assert [result.verdict for result in results] == ["pass", "fail", "fail", "error"], results
        folder = RELEASES / version("station")
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(line.config.history.path, folder / "history", ignore=shutil.ignore_patterns("control.sock"))
        (folder / "published.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(results))


if __name__ == "__main__":
    main()
