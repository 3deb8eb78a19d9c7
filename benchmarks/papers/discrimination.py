"""The PCA paper's Table 2: how far the best false capacitor lies from the worst true one."""

import numpy as np

from benchmarks.papers.distribution import scaled_chi_square
from benchmarks.papers.matching import Level
from benchmarks.papers.specimens import FALSE_KINDS, Lesson, capacitor, false_examples, true_examples
from station.vision.inspection import inspect
from station.vision.pyramid import pyramid_of

METHODS = {
    "f2": {"measure": Level.f2},
    "f2, not refined": {"measure": Level.f2, "refine": False},
    "f2, no sub-pixel": {"measure": Level.f2, "sub_pixel": False},
    "f2, not blurred": {"measure": Level.f2, "blur": False},
    "f1": {"measure": Level.f1},
    "f0": {"measure": Level.f0},
    "correlation": {"measure": Level.correlation},
    "correlation, no sub-pixel": {"measure": Level.correlation, "sub_pixel": False},
}
WHOLE_STATION = "train and inspect"


def separations(true_count, lessons):
    """By method, a row for each training set: Pr[f > BF], then BF / WT for each kind of false example.

    With it come the station's false rejects and escapes, by training set.
    """
    assembly = capacitor()
    images = true_examples(assembly, true_count) + false_examples(assembly, true_count // 2)
    pyramids, rows, mistakes = [pyramid_of(pixels) for pixels in images], {}, []
    for lesson in (Lesson(assembly, number) for number in range(lessons)):
        fits = {name: lesson.fits(pyramids, **method) for name, method in METHODS.items()}
        model = lesson.station_model()
        inspections = [inspect(model, pixels) for pixels in images]
        fits[WHOLE_STATION] = np.array([inspection.score for inspection in inspections])
        passed = [inspection.verdict == "pass" for inspection in inspections]
        mistakes.append((passed[:true_count].count(False), passed[true_count:].count(True)))
        for name, values in fits.items():
            true, false = np.split(values, [true_count])
            bests = [false[kind :: len(FALSE_KINDS)].min() for kind in range(len(FALSE_KINDS))]
            rows.setdefault(name, []).append([scaled_chi_square(true).sf(false.min()), *(bests / true.max())])
    return {name: np.array(each) for name, each in rows.items()}, mistakes
