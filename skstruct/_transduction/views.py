"""Cheap views of a network. Each is a regression that gives all n nodes (n, K) scores."""

from __future__ import annotations

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.preprocessing import StandardScaler

from skstruct._transduction.surroundings import Surroundings
from skstruct._utils.memory import require_memory

Arrays = dict[str, np.ndarray]

AS_LOGITS = 5.0  # turns a difference of probabilities into one of logits, roughly
_N_RECTIFIERS = 128
_FARTHEST = 5.0  # standard deviations


class Views:
    """The views of one batch. ``basis`` is what they keep of the training graphs; None finds it."""

    def __init__(self, network: Surroundings, basis: Arrays | None = None) -> None:
        self.network = network
        _require_memory(self.network)
        profiles = self.network.profiles()
        self.basis = _find_basis(self.network, profiles) if basis is None else basis
        standard = (profiles - self.basis["centre"]) / self.basis["deviation"]
        standard = standard.clip(-_FARTHEST, _FARTHEST)
        rectified = standard @ self.basis["directions"]
        rectified += self.basis["shifts"]
        self.profiles = np.column_stack([standard, np.maximum(rectified, 0, out=rectified)])
        # For each ridge view of the features, the (n, n) matrix that mixes their rows.
        self.mixers = {"features": sp.eye_array(len(profiles), format="csr")}
        for number, mean in enumerate(self.network.means):
            self.mixers[f"neighbours {number}"] = mean

    def _fit_features(
        self, mixer: sp.csr_array, weight: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """Solve a ridge regression by conjugate gradients, without forming its rows.

        The rows are ``mixer @ features``. ``weight`` is (n_rows,), and ``targets`` is (n_rows, K)
        with a mean of 0. The result is (d, K).
        """
        features = self.network.features
        shape = (features.shape[1], targets.shape[1])
        penalty = self.basis["square_length"]
        backward = mixer.T
        columns = features.T

        def correlate(values: np.ndarray) -> np.ndarray:
            centred = values - weight @ values / weight.sum()
            return (columns @ (backward @ (weight[:, None] * centred))).ravel()

        def multiply(coef: np.ndarray) -> np.ndarray:
            return correlate(mixer @ (features @ coef.reshape(shape))) + penalty * coef

        right = correlate(targets)
        if not right.any():
            return np.zeros(shape)
        system = LinearOperator((len(right), len(right)), multiply, dtype=np.float64)
        return cg(system, right, rtol=1e-2, maxiter=100)[0].reshape(shape)

    def fit(self, labels: np.ndarray, weight: np.ndarray) -> Arrays:
        """Return each view's weights, given (n,) labels with −1 for none, and their weights."""
        nodes = np.flatnonzero(labels >= 0)
        weight = weight[nodes] / weight[nodes].mean()
        targets = AS_LOGITS * np.eye(self.network.n_labels)[labels[nodes]]
        targets -= np.average(targets, axis=0, weights=weight)
        fitted = {}
        for name, mixer in self.mixers.items():
            fitted[name] = self._fit_features(mixer[nodes], weight, targets)
        root = np.sqrt(weight)[:, None]
        rows = self.profiles[nodes]
        rows -= weight @ rows / weight.sum()
        rows *= root
        system = rows.T @ rows + np.eye(rows.shape[1])
        fitted["profile"] = scipy.linalg.solve(system, rows.T @ (root * targets), assume_a="pos")
        for name, scores in self._uncentred(fitted).items():
            fitted[f"mean of {name}"] = np.average(scores[nodes], axis=0, weights=weight)
        return fitted

    def _uncentred(self, fitted: Arrays) -> Arrays:
        features = self.network.features
        scores = {name: mixer @ (features @ fitted[name]) for name, mixer in self.mixers.items()}
        return scores | {"profile": self.profiles @ fitted["profile"]}

    def scores(self, fitted: Arrays) -> Arrays:
        """Return each view's (n, K) scores."""
        found = self._uncentred(fitted)
        return {name: scores - fitted[f"mean of {name}"] for name, scores in found.items()}


def _require_memory(network: Surroundings) -> None:
    """Count the profiles and their copies, and the evidence of three folds."""
    n_nodes, n_relations = network.batch.n_nodes, len(network.links)
    width = 3 * (_N_RECTIFIERS + 5 * n_relations) + network.n_labels * (25 + 12 * n_relations)
    job = f"Pooling the views of {n_nodes:,} nodes in {network.n_labels:,} classes"
    require_memory(n_nodes * width, job, "Name another strategy, or use a smaller graph.")


def _find_basis(network: Surroundings, profiles: np.ndarray) -> Arrays:
    """Measure the features and (n, q) profiles, and draw the rectifiers that bend the latter."""
    scaler = StandardScaler().fit(profiles)
    rng = np.random.default_rng(0)
    size = 2 / np.sqrt(_N_RECTIFIERS)
    width = profiles.shape[1]
    square_length = (network.features * network.features).sum() / len(profiles)
    return {
        "centre": scaler.mean_,
        "deviation": scaler.scale_,
        "directions": rng.normal(0, size / np.sqrt(width), (width, _N_RECTIFIERS)),
        "shifts": rng.normal(0, size, _N_RECTIFIERS),
        "square_length": np.array(square_length),
    }
