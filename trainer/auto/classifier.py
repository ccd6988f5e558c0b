"""Calibrated category probabilities from a few labels and many unlabelled items.

A teacher fitted to the labels guesses the other items' categories; the guesses are spread over
a neighbour graph as far as held-out labels approve, and sharpened; a student of fixed size is
fitted to labels and guesses together.
"""

from dataclasses import dataclass

import numpy as np

from hashkin.arrays import Floats
from hashkin.model import Affine, Chances, Rbf, Step
from hashkin.progress import Progress, within

from .calibration import Calibration, calibrate
from .graph import neighbour_graph, spread
from .sample import FOLDS, Sample
from .student import Student, place_anchors
from .teacher import MAX_TEACHING_LABELS, Kernel, choose_kernel, teach
from .trust import fit_trust

_REACHES = (0.0, 0.5, 0.9)
_SHARPNESS = 3
_GUESS_SHARES = (0.25, 1.0)


@dataclass(frozen=True, eq=False)
class _Fit:
    coefficients: Floats
    calibration: Calibration


def fit_classifier(
    sample: Sample, rng: np.random.Generator, progress: Progress
) -> tuple[Step, ...]:
    """Steps from features to one probability a category, and then the trust."""
    progress("choosing a kernel", 0)
    kernel = choose_kernel(sample, rng)
    progress("placing anchors", 0.1)
    step = Rbf(place_anchors(sample, rng), kernel.gamma)
    student = Student(step, sample.features, kernel.ridge)
    trust_weights, trust_bias = fit_trust(sample, student)
    if sample.labelled <= MAX_TEACHING_LABELS and sample.labelled < len(sample.features):
        fit = _self_trained(sample, kernel, student, within(progress, 0.3, 1))
    else:
        if sample.labelled < len(sample.features):
            student = Student(step, sample.features[: sample.labelled], kernel.ridge)
        fit = _supervised(sample, student)
    weights = np.column_stack([fit.coefficients * fit.calibration.scale, -trust_weights])
    bias = np.append(fit.calibration.offsets, np.float32(-trust_bias))
    return step, Affine(weights, bias), Chances(fit.calibration.exclusive)


def _supervised(sample: Sample, student: Student) -> _Fit:
    targets = sample.targets()
    return _Fit(student.fit(targets), calibrate(student.left_out(targets), sample))


def _self_trained(sample: Sample, kernel: Kernel, student: Student, progress: Progress) -> _Fit:
    """Each reach is judged by running the whole procedure without each fold's labels."""
    scores = teach(sample, kernel)
    to_chances = calibrate(scores[sample.folds, np.arange(sample.labelled)], sample)
    graph = neighbour_graph(sample.features, within(progress, 0.1, 0.7))
    labels, design = sample.targets(), student.design[: sample.labelled]

    def fit_without(fold: int, reach: float) -> Floats:
        shown = np.flatnonzero(sample.folds != fold)
        guesses = to_chances(scores[fold])
        guesses[shown] = labels[shown]
        guesses = spread(graph, guesses, reach)
        if sample.exclusive:
            guesses **= _SHARPNESS
            guesses /= guesses.sum(axis=1, keepdims=True)
        guesses[shown] = labels[shown]
        return student.fit(guesses)

    def held_out(fits: list[Floats]) -> Floats:
        each = [design[sample.folds == fold] @ fits[fold] for fold in range(FOLDS)]
        return np.concatenate(each)[np.argsort(np.argsort(sample.folds, kind="stable"))]

    imitations = [student.fit(own) for own in scores]
    trials = []
    for done, reach in enumerate(_REACHES):
        progress("self-training", 0.7 + 0.3 * done / len(_REACHES))
        fits = [fit_without(fold, reach) for fold in range(FOLDS + 1)]
        for share in _GUESS_SHARES:
            mixed = [(1 - share) * a + share * b for a, b in zip(imitations, fits, strict=True)]
            trials.append(_Fit(mixed[FOLDS], calibrate(held_out(mixed), sample)))
    return min(trials, key=lambda fit: fit.calibration.loss)
