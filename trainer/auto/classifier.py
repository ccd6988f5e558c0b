"""Calibrated category probabilities from a few labels and many unlabelled items.

A teacher fitted to the labels guesses the other items' categories; the guesses are spread over
a neighbour graph as far as held-out labels approve, and sharpened; a student of fixed size is
fitted to labels and guesses together.
"""

from dataclasses import dataclass

import numpy as np

from hashkin.arrays import Floats
from hashkin.model import Affine, PartialSoftmax, Rbf, Step
from hashkin.progress import Progress, within

from .calibration import Calibration, calibrate
from .graph import neighbour_graph, spread
from .novelty import fit_novelty
from .sample import FOLDS, Sample
from .student import Student, place_anchors
from .teacher import Kernel, choose_kernel, teach

_REACHES = (0.0, 0.5, 0.9)
_SHARPNESS = 3
_GUESS_SHARES = (0.25, 0.5, 1.0)


@dataclass(frozen=True, eq=False)
class _Fit:
    coefficients: Floats
    calibration: Calibration
    sureness: Floats
    """(items,): the highest score that each item gets from other items' labels."""


def fit_classifier(
    sample: Sample, rng: np.random.Generator, progress: Progress
) -> tuple[Step, ...]:
    """Steps from features to one probability a category, and then the novelty."""
    progress("choosing a kernel", 0)
    kernel = choose_kernel(sample, rng)
    progress("placing anchors", 0.1)
    step = Rbf(place_anchors(sample, rng), kernel.gamma)
    student = Student(step, sample.features, kernel.ridge)
    if sample.suits_self_training:
        fit = _self_trained(sample, kernel, student, within(progress, 0.3, 1))
    else:
        fit = _supervised(sample, step, student)
    novelty_weights, novelty_bias = fit_novelty(student, sample.labelled, fit.sureness)
    weights = np.column_stack([fit.coefficients * fit.calibration.scale, novelty_weights])
    bias = np.append(fit.calibration.offsets, np.float32(novelty_bias))
    return step, Affine(weights, bias), PartialSoftmax(fit.calibration.exclusive)


def _supervised(sample: Sample, step: Rbf, student: Student) -> _Fit:
    targets, unlabelled = sample.targets(), student.design[sample.labelled :]
    if len(unlabelled):
        student = Student(step, sample.features[: sample.labelled], student.ridge)
    coefficients, held_out = student.fit(targets), student.left_out(targets)
    sureness = np.append(held_out.max(axis=1), (unlabelled @ coefficients).max(axis=1))
    return _Fit(coefficients, calibrate(held_out, sample), sureness)


def _self_trained(sample: Sample, kernel: Kernel, student: Student, progress: Progress) -> _Fit:
    """Each reach is judged by running the whole procedure without each fold's labels."""
    scores = teach(sample, kernel)
    # An unlabelled item is judged by any one fold's fit, so that all have seen as many labels.
    items = np.arange(len(sample.features))
    unaided = scores[np.resize(sample.folds, len(items)), items]
    to_probabilities, sureness = calibrate(unaided[: sample.labelled], sample), unaided.max(axis=1)
    graph = neighbour_graph(sample.features / sample.stretch, within(progress, 0.1, 0.7))
    labels, design = sample.targets(), student.design[: sample.labelled]

    def fit_without(fold: int, reach: float) -> Floats:
        shown = np.flatnonzero(sample.folds != fold)
        guesses = to_probabilities(scores[fold])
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
            trials.append(_Fit(mixed[FOLDS], calibrate(held_out(mixed), sample), sureness))
    return min(trials, key=lambda fit: fit.calibration.loss)
