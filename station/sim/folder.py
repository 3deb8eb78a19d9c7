"""Writes a simulated product as the files that a user would bring."""

from collections.abc import Iterable
from pathlib import Path

from station.config.part_file import format_part
from station.records.photo import Photo
from station.sim.assembly import Assembly
from station.sim.render import good_photos, reference, render
from station.store.images import encode_png

FIRST_TEST_SEED = 1000


def write_part_folder(assembly: Assembly, folder: Path, train: int, test: int = 0) -> Path:
    """Writes part.toml, reference.png and train/, and returns the path of part.toml.

    `test` good parts go in test/good, and as many bad ones in test/KIND, named after the component at fault.
    """
    write_photos([reference(assembly)], folder)
    write_photos(good_photos(assembly, range(train)), folder / "train")
    write_photos(good_photos(assembly, range(FIRST_TEST_SEED, FIRST_TEST_SEED + test)), folder / "test" / "good")
    for seed in range(FIRST_TEST_SEED + test, FIRST_TEST_SEED + 2 * test):
        defect = assembly.random_defect(seed)
        photo = Photo(f"{defect.component}-{seed}.png", render(assembly, seed, [defect]).pixels)
        write_photos([photo], folder / "test" / defect.kind)
    (folder / "part.toml").write_text(format_part(assembly.part), encoding="utf-8")
    return folder / "part.toml"


def write_photos(photos: Iterable[Photo], folder: Path) -> None:
    for photo in photos:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / photo.name).write_bytes(encode_png(photo.pixels))
