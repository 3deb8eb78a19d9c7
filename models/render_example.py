"""Renders the images that go with motor-driver/part.toml: reference.png, train/ and test/."""

from pathlib import Path

from station.sim.boards import demo_board
from station.sim.folder import write_part_folder

folder = Path(__file__).parent / "motor-driver"
commented = (folder / "part.toml").read_bytes()
write_part_folder(demo_board(), folder, train=40, test=30).write_bytes(commented)
print(f"Wrote the images in {folder}")
