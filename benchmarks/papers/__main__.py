"""Runs every experiment, and prints its table."""

from itertools import product
from pathlib import Path

import cyclopts
import numpy as np

from benchmarks.papers import distribution, smap, specimens
from benchmarks.papers.discrimination import WHOLE_STATION, separations
from benchmarks.papers.sub_pixel import location_trials


def print_smap_tables():
    trees = [smap.taught(nodes) for nodes in (smap.FIVE_NODES, smap.SIX_NODES)]
    print("SMAP Table I: error in scale, and in radians (mean ± sd)")
    for name, errors in smap.pose_errors(*trees[0]).items():
        print(f"  {name:<10}", *(f"{column.mean():+.5f} ± {column.std():.5f}  " for column in errors.T))
    print("SMAP Table II")
    for board, model in trees:
        cpu_ms, touches = smap.search_cost(board, model)
        print(f"  {len(model.part.components)} nodes: {cpu_ms:.2f} ms of CPU, {touches:.2f} touches per pixel")


def print_sub_pixel_table():
    print("PCA Table 1: mean location error, and f0 (mean ± sd)")
    for sub_pixel, blurred in product((False, True), repeat=2):
        errors, fits = location_trials(blurred, sub_pixel)
        print(f"  {sub_pixel=!s:<5} {blurred=!s:<5}  {errors.mean():.3f} px  {fits.mean():.1f} ± {fits.std():.1f}")


def print_discrimination_table(capacitors, lessons):
    print(f"PCA Table 2, medians of {lessons} training sets: BF/WT (range), Pr[f>BF], and BF/WT by kind")
    by_method, mistakes = separations(capacitors, lessons)
    for name, rows in by_method.items():
        ratios, (chance, *by_kind) = rows[:, 1:].min(axis=1), np.median(rows, axis=0)
        print(
            f"  {name:<26} {np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})",
            f"{'-' if name == WHOLE_STATION else format(chance, '.1e'):>8} ",
            *(f"{defect.kind} {ratio:.2f}" for defect, ratio in zip(specimens.FALSE_KINDS, by_kind, strict=True)),
        )
    print("  the station's (false rejects, escapes):", *mistakes)


def print_goodness(fits_by_name):
    print(f"PCA Figs. 5 and 6: KS distance, log-likelihood, and parts over the limits for {distribution.RATES}")
    for name, fits in fits_by_name.items():
        print(f"  {len(fits)} {name}s: f2 = {fits.mean():.0f} ± {fits.std():.0f}")
        for law, (distance, likelihood, over) in distribution.goodness(fits).items():
            print(f"    {law:<10} {distance:.3f}  {likelihood:.1f}  {over}")


def main(*, capacitors: int = 260, resistors: int = 3200, lessons: int = 5, figure: Path | None = None):
    """Table 2 has half as many false examples as `capacitors`, and `lessons` training sets. `figure` is an SVG file."""
    print_smap_tables()
    print_sub_pixel_table()
    print_discrimination_table(capacitors, lessons)
    fits_by_name = {
        "capacitor": distribution.good_fits(specimens.capacitor(), capacitors),
        "resistor": distribution.good_fits(specimens.resistor(), resistors),
    }
    print_goodness(fits_by_name)
    if figure:
        figure.write_text(distribution.figure(fits_by_name))


if __name__ == "__main__":
    cyclopts.run(main)
