"""The rows of the table: the work, and what each side runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

from comparison import against_crfsuite, against_exact, against_highs, against_pystruct, chunking
from comparison.environments import Environments
from comparison.sides import Fit, Side

M3N_SMALL = Fit("ocr-small", "StableM3NClassifier", C=0.1, kappa=0, tol=1e-2)
M3N_LARGE = Fit("ocr-large", "StableM3NClassifier", C=0.1, kappa=0, tol=1e-1)
STABLE_SMALL = M3N_SMALL.replace(kappa=0.1)
EGT_SMALL = Fit("ocr-small", "EGTM3NClassifier", C=0.1, tol=1e-2)
CRF_SMALL = Fit("ocr-small", "CRFClassifier", C=1.0, tol=1e-3)
CRF_LARGE = Fit("ocr-large", "CRFClassifier", C=1.0, tol=1e-3)
M3N_CONLL = Fit("conll", "StableM3NClassifier", C=0.1, kappa=0)
CRF_CONLL = Fit("conll", "CRFClassifier", C=0.5)  # CRFsuite's default c2 = 1 is 1 / (2C)
M3N_WEBKB = Fit("cornell", "StableM3NClassifier", C=0.04, kappa=0, fit_intercept=False, tol=1e-2)

FIRST_FITS = {
    "M³N, OCR small": M3N_SMALL,
    "M³N, WebKB Cornell": M3N_WEBKB,
    "EGT, OCR small": EGT_SMALL,
    "CRF, OCR small": CRF_SMALL,
}


@dataclass(frozen=True)
class Row:
    """One comparison. Its ratio is the rival's time over skstruct's, or the reverse for a cost."""

    work: str
    ours: Callable[[], Side]
    rival: Callable[[], Side]
    is_cost: bool = False
    needs_peer: bool = True


def pystruct_rows(peers: Environments, all_learners: bool) -> dict[str, Row]:
    """Return the rows against pystruct."""

    def row(work: str, fit: Fit) -> Row:
        rival = partial(against_pystruct.fastest_learner, peers, fit, all_learners)
        return Row(work, fit.measure, rival)

    return {
        "m3n-ocr-small": row("M³N, OCR small, gap 1e-2", M3N_SMALL),
        "m3n-ocr-large": row("M³N, OCR large, gap 1e-1", M3N_LARGE),
        "egt-ocr-small": row("EGT, OCR small, gap 1e-2", EGT_SMALL),
        "m3n-webkb": row("M³N, WebKB Cornell, within 1%", M3N_WEBKB),
    }


def crfsuite_rows(peers: Environments) -> dict[str, Row]:
    """Return the rows against CRFsuite."""

    def same_crf(work: str, fit: Fit) -> Row:
        rival = partial(against_crfsuite.to_same_objective, peers, fit)
        return Row(work, fit.measure, rival)

    tagging = partial(against_crfsuite.prediction, peers, CRF_SMALL)

    def chunker(work: str, fit: Fit, algorithms: tuple[str, ...]) -> Row:
        return Row(
            work, partial(chunking.ours, peers, fit), partial(chunking.crfsuite, peers, algorithms)
        )

    return {
        "crf-ocr-small": same_crf("CRF, OCR small, within 1e-3", CRF_SMALL),
        "crf-ocr-large": same_crf("CRF, OCR large, within 1e-3", CRF_LARGE),
        "predict": Row("Prediction, nine OCR folds", CRF_SMALL.measure_prediction, tagging),
        "m3n-conll": chunker("M³N, CoNLL-2000, against any learner", M3N_CONLL, chunking.LEARNERS),
        "crf-conll": chunker("CRF, CoNLL-2000, against a CRF", CRF_CONLL, chunking.CRF_LEARNERS),
    }


def highs_rows(peers: Environments) -> dict[str, Row]:
    """Return the rows against HiGHS."""

    def row(kind: str) -> Row:
        ours = partial(against_highs.our_inference, kind)
        rival = partial(against_highs.fastest_method, peers, kind)
        return Row(f"LP inference, Cora, {kind} potentials, within 1e-4", ours, rival)

    return {"lp-cora": row("trained"), "lp-cora-random": row("random")}


def own_rows() -> dict[str, Row]:
    """Return the rows that compare skstruct with itself."""
    row = partial(Row, needs_peer=False)
    fits = CRF_LARGE.replace(n_jobs=2).measure, CRF_LARGE.measure
    predictions = CRF_SMALL.replace(n_jobs=2).measure_prediction, CRF_SMALL.measure_prediction
    kappas = STABLE_SMALL.measure, M3N_SMALL.measure
    return {
        "kappa": row("κ = 0.1 against κ = 0, OCR small", *kappas, is_cost=True),
        "threads-fit": row("Two threads: CRF, OCR large", *fits),
        "threads-predict": row("Two threads: prediction, nine OCR folds", *predictions),
    }


def exact_rows(peers: Environments) -> dict[str, Row]:
    """Return the rows on best labellings, which have a table of their own."""

    def row(work: str, peer: str, data: Callable[[], Path], is_cost: bool = False) -> Row:
        sides = lambda: against_exact.ours(data()), lambda: against_exact.peer(peers, peer, data())
        return Row(work, *sides, is_cost)

    rows = {"image": row("A noisy binary 512 × 512 image", "maxflow", against_exact.image, True)}
    for (shape, work), n_labels in product(against_exact.SHAPES.items(), (2, 3, 5)):
        data = partial(against_exact.frustrated, shape, n_labels)
        rows[f"{shape}-{n_labels}"] = row(f"{work}, {n_labels} labels", "toulbar2", data)
    sides = partial(CRF_SMALL.measure_top_k, 10), CRF_SMALL.measure_prediction
    work = "The 10 best taggings against the best, nine OCR folds"
    return rows | {"top-10": Row(work, *sides, is_cost=True, needs_peer=False)}


def main_rows(peers: Environments, all_learners: bool = False) -> dict[str, Row]:
    """Return the rows of the main table by name. Nothing runs until a side is called."""
    return (
        pystruct_rows(peers, all_learners) | crfsuite_rows(peers) | highs_rows(peers) | own_rows()
    )
