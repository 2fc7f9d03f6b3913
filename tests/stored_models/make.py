"""Write the stored models of the current format. Those of earlier formats are never rewritten."""

import json
import pickle
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from skstruct import (
    CRFClassifier,
    EGTM3NClassifier,
    Graph,
    MultiLabelClassifier,
    StableM3NClassifier,
    StableM3NClassifierCV,
)
from skstruct._utils.stored import FORMAT_VERSION
from skstruct.inference import LPInference, QPInference, SumProductInference
from skstruct.metrics import node_scorer
from skstruct.preprocessing import EdgeTransformer, NodeTransformer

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
    "multi_label": MultiLabelClassifier(CRFClassifier(), "tree"),
}
EDGES = [(0, 1), (1, 2), (2, 0), (3, 2), (3, 4), (5, 4)]


def samples(name, features, edge_features):
    """The X that a model takes, from plain numbers."""
    if name == "multi_label":
        return np.vstack(features)
    convert = sparse.csr_matrix if name == "sparse_poly" else np.array
    return [Graph(convert(x), EDGES, np.array(z)) for x, z in zip(features, edge_features)]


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
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
        expected[name] = {
            "labels": np.array(list(model.predict(X))).tolist(),
            "marginals": np.array(list(model.predict_proba(X))).round(6).tolist(),
        }
    (folder / "expected.json").write_text(json.dumps({"data": data, "models": expected}) + "\n")


if __name__ == "__main__":
    main()
