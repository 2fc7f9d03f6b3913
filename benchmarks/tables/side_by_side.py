"""Time skstruct beside other libraries, on the same data and to the same accuracy."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.comparison import (
    against_crfsuite,
    against_exact,
    against_highs,
    against_pystruct,
    chunking,
)
from benchmarks.comparison.pairs import Pair, measure
from benchmarks.comparison.sides import Fit
from benchmarks.report import Row

M3N_SMALL = Fit("ocr-small", "StableM3NClassifier", C=0.1, kappa=0, tol=1e-2)
M3N_LARGE = Fit("ocr-large", "StableM3NClassifier", C=0.1, kappa=0, tol=1e-1)
EGT_SMALL = Fit("ocr-small", "EGTM3NClassifier", C=0.1, tol=1e-2)
CRF_SMALL = Fit("ocr-small", "CRFClassifier", C=1.0, tol=1e-3)
CRF_LARGE = Fit("ocr-large", "CRFClassifier", C=1.0, tol=1e-3)
M3N_CONLL = Fit("conll", "StableM3NClassifier", C=0.1, kappa=0)
CRF_CONLL = Fit("conll", "CRFClassifier", C=0.5)  # CRFsuite's default c2 = 1 is 1 / (2C)
M3N_WEBKB = Fit("cornell", "StableM3NClassifier", C=0.04, kappa=0, fit_intercept=False, tol=1e-2)


def main_pairs(all_learners: bool = False) -> dict[str, Pair]:
    """Return the rows of the main table by name. Nothing runs until a side is called."""

    def pystruct(work: str, fit: Fit) -> Pair:
        return Pair(work, fit.measure, partial(against_pystruct.fastest_learner, fit, all_learners))

    def same_crf(work: str, fit: Fit) -> Pair:
        return Pair(work, fit.measure, partial(against_crfsuite.to_same_objective, fit))

    def chunker(work: str, fit: Fit, algorithms: tuple[str, ...]) -> Pair:
        return Pair(work, partial(chunking.ours, fit), partial(chunking.crfsuite, algorithms))

    def highs(kind: str) -> Pair:
        ours = partial(against_highs.our_inference, kind)
        rival = partial(against_highs.fastest_method, kind)
        return Pair(f"LP inference, Cora, {kind} potentials, within 1e-4", ours, rival)

    tagging = partial(against_crfsuite.prediction, CRF_SMALL)
    own = partial(Pair, needs_peer=False)
    kappas = M3N_SMALL.replace(kappa=0.1).measure, M3N_SMALL.measure
    fits = CRF_LARGE.replace(n_jobs=2).measure, CRF_LARGE.measure
    predictions = CRF_SMALL.replace(n_jobs=2).measure_prediction, CRF_SMALL.measure_prediction
    return {
        "m3n-ocr-small": pystruct("M³N, OCR small, gap 1e-2", M3N_SMALL),
        "m3n-ocr-large": pystruct("M³N, OCR large, gap 1e-1", M3N_LARGE),
        "egt-ocr-small": pystruct("EGT, OCR small, gap 1e-2", EGT_SMALL),
        "m3n-webkb": pystruct("M³N, WebKB Cornell, within 1%", M3N_WEBKB),
        "crf-ocr-small": same_crf("CRF, OCR small, within 1e-3", CRF_SMALL),
        "crf-ocr-large": same_crf("CRF, OCR large, within 1e-3", CRF_LARGE),
        "predict": Pair("Prediction, nine OCR folds", CRF_SMALL.measure_prediction, tagging),
        "m3n-conll": chunker("M³N, CoNLL-2000, against any learner", M3N_CONLL, chunking.LEARNERS),
        "crf-conll": chunker("CRF, CoNLL-2000, against a CRF", CRF_CONLL, chunking.CRF_LEARNERS),
        "lp-cora": highs("trained"),
        "lp-cora-random": highs("random"),
        "kappa": own("κ = 0.1 against κ = 0, OCR small", *kappas, is_cost=True),
        "threads-fit": own("Two threads: CRF, OCR large", *fits),
        "threads-predict": own("Two threads: prediction, nine OCR folds", *predictions),
    }


def exact_pairs() -> dict[str, Pair]:
    """Return the rows on best labellings by name."""

    def pair(work: str, peer: str, data: Callable[[], Path], is_cost: bool = False) -> Pair:
        sides = lambda: against_exact.ours(data()), lambda: against_exact.peer(peer, data())
        return Pair(work, *sides, is_cost)

    pairs = {"image": pair("A noisy binary 512 × 512 image", "maxflow", against_exact.image, True)}
    for (shape, work), n_labels in product(against_exact.SHAPES.items(), (2, 3, 5)):
        data = partial(against_exact.frustrated, shape, n_labels)
        pairs[f"{shape}-{n_labels}"] = pair(f"{work}, {n_labels} labels", "toulbar2", data)
    sides = partial(CRF_SMALL.measure_top_k, 10), CRF_SMALL.measure_prediction
    work = "The 10 best taggings against the best, nine OCR folds"
    return pairs | {"top-10": Pair(work, *sides, is_cost=True, needs_peer=False)}


ROWS = {"side_by_side": main_pairs, "side_by_side_exact": exact_pairs}


def side_by_side(options: Namespace) -> Iterator[Row]:
    """Time fits and inference beside pystruct, CRFsuite and HiGHS."""
    return measure(main_pairs(options.all_learners), options)


def side_by_side_exact(options: Namespace) -> Iterator[Row]:
    """Time exact inference beside PyMaxflow and toulbar2."""
    return measure(exact_pairs(), options)
