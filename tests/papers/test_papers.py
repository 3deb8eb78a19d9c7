"""The papers' benchmark runs, and the findings that it shares with them hold."""

import re
from xml.etree import ElementTree

import numpy as np

from benchmarks.papers.__main__ import main


def test_a_small_run_shows_what_the_papers_found(tmp_path, capsys):
    main(capacitors=20, resistors=200, lessons=1, figure=tmp_path / "fit.svg")
    printed = capsys.readouterr().out

    def numbers(pattern):
        return np.array(re.findall(pattern, printed), float)

    pose_errors = numbers(r"([+-]0\.\d+) ± (\S+)")
    assert pose_errors.shape == (10, 2) and np.abs(pose_errors).max() < 0.004
    touches = numbers(r"(\S+) touches")
    assert len(touches) == 2 and 0 < touches.min() <= touches.max() < 10

    grid, blurred_grid, polished, blurred_polished = numbers(r"(\S+) px  (\S+)")  # each an error, then f0
    assert max(polished[0], blurred_polished[0]) < 0.05 < 0.3 < grid[0]
    assert blurred_grid[1] < grid[1] / 3

    assert numbers(r"(?:f2|train and inspect) {2,}(\S+)").min() > 1
    assert numbers(r"chi-square +(\S+)")[-1] < numbers(r"Gaussian +(\S+)")[-1]
    assert len(ElementTree.parse(tmp_path / "fit.svg").findall(".//{*}polyline")) == 4
