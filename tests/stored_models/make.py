"""Write the stored models of the current format. Those of earlier formats are never rewritten."""

import json
import pickle
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.metrics import f1_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from skstruct import (
    CRFClassifier,
    EGTM3NClassifier,
    Graph,
    LatentClassifier,
    MultiLabelClassifier,
    StableM3NClassifier,
    StableM3NClassifierCV,
    TransductiveClassifier,
)
from skstruct._utils.stored import FORMAT_VERSION
from skstruct.crfsuite import CRF
from skstruct.inference import ExactInference, LPInference, QPInference, SumProductInference
from skstruct.kernels import Kernel
from skstruct.metrics import node_scorer
from skstruct.preprocessing import (
    EdgeFeatures,
    EdgeTransformer,
    NeighborFeatures,
    NodeScores,
    NodeTransformer,
)

MODELS = {
    "stable": StableM3NClassifier(inference=QPInference(1e-9), warm_start=True),
    "lp": StableM3NClassifier(inference=LPInference(), forbidden_pairs=[("a", "b")]),
    "egt": EGTM3NClassifier(directed=False),
    "crf": CRFClassifier(inference=SumProductInference(1e-9, entropy="separable")),
    "rbf": CRFClassifier(kernel="rbf"),
    "sparse_poly": StableM3NClassifier(kernel="poly", degree=2),
    "search": StableM3NClassifierCV([0.1, 1], [0.1, 0.5]),
    "scored_search": StableM3NClassifierCV(
        [0.1, 1], [0.5], scoring=node_scorer(f1_score, average="macro")
    ),
    "pipeline": make_pipeline(
        NodeTransformer(MaxAbsScaler()), EdgeTransformer(MaxAbsScaler()), CRFClassifier()
    ),
    "thinned": StableM3NClassifier(l1_ratio=0.5, class_weight="balanced"),
    "weighted_crf": CRFClassifier(l1_ratio=0.5, class_weight={"a": 3}),
    "transductive": make_pipeline(
        NodeScores(GaussianNB(), 2), NeighborFeatures(), EdgeFeatures(), TransductiveClassifier()
    ),
    "pooled": TransductiveClassifier(CRFClassifier(class_weight={"a": 2}), strategy="pooled"),
    "latent": LatentClassifier(
        StableM3NClassifier(
            inference=ExactInference(5),
            cost_matrix=2 - 2 * np.eye(3),
            edge_constraints="antisymmetric",
        ),
        {"a": 2},
    ),
    "crfsuite": CRF(c1=0.1),
    "crfsuite_streamed": CRF(c1=1, class_weight={"a": 2}, forbidden_pairs=[("b", "c")]),
    "streamed": CRFClassifier(l1_ratio=0.9),
    "multi_label": MultiLabelClassifier(CRFClassifier(), "tree"),
    "cliques": EGTM3NClassifier(factor_cost=0.5),
    "edge_kernel": CRFClassifier(edge_kernel=Kernel("rbf", gamma=2)),
}
EDGES = [(0, 1), (1, 2), (2, 0), (3, 2), (3, 4), (5, 4)]


def samples(name, features, edge_features):
    """The X that a model takes, from plain numbers."""
    if name == "multi_label":
        return np.vstack(features)
    if name.startswith("crfsuite"):
        return [[dict(zip("xyz", row)) for row in rows] for rows in features]
    if name == "thinned":
        features = np.pad(features, [(0, 0), (0, 0), (0, 30)])
    convert = sparse.csr_matrix if name == "sparse_poly" else np.array
    cliques = [(0, 1, 2), (5, 3, 4)] if name == "cliques" else None
    return [
        Graph(convert(x), EDGES, np.array(z), cliques=cliques)
        for x, z in zip(features, edge_features)
    ]


def marginals(model, X):
    if isinstance(model, CRF):
        return [[list(row.values()) for row in rows] for rows in model.predict_marginals(X)]
    return list(model.predict_proba(X))


def main():
    folder = Path(__file__).parent / f"format_{FORMAT_VERSION}"
    folder.mkdir()
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=(4, 6))
    features = (np.eye(3)[labels] + rng.normal(scale=0.5, size=(4, 6, 3))).round(2)
    data = {"features": features.tolist(), "edge_features": rng.random((4, 6, 2)).round(2).tolist()}
    expected = {}
    for name, model in MODELS.items():
        X, y = samples(name, **data), list(np.array(["a", "b", "c"])[labels])
        model.fit(X, np.eye(3, dtype=int)[labels.ravel()] if name == "multi_label" else y)
        if name.endswith("streamed"):
            model.partial_fit(X[:2], y[:2])
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
        expected[name] = {
            "labels": np.array(list(model.predict(X))).tolist(),
            "marginals": np.array(marginals(model, X)).round(6).tolist(),
        }
    (folder / "expected.json").write_text(json.dumps({"data": data, "models": expected}) + "\n")


if __name__ == "__main__":
    main()
