"""Other ways to fill in a network. Each returns (n, K) scores, from the labels that are known."""

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from skstruct import Graph

N_COMPONENTS = 64


def adjacency(graph: Graph) -> sparse.csr_array:
    """Return the symmetric matrix of the links, without self-loops."""
    edges = graph.edges[graph.edges[:, 0] != graph.edges[:, 1]].astype(np.int32)
    links = sparse.csr_array((np.ones(len(edges)), edges.T), (graph.n_nodes,) * 2)
    return 1.0 * (links + links.T > 0)


def averaging(graph: Graph) -> sparse.csr_array:
    """Return the symmetrically normalised adjacency, with self-loops."""
    links = adjacency(graph) + sparse.eye_array(graph.n_nodes)
    scale = sparse.diags_array(links.sum(axis=1) ** -0.5)
    return sparse.csr_array(scale @ links @ scale)


def by_class(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Put each column in the place of its class, since the known labels may lack one."""
    scores = scores.reshape(len(scores), -1)
    if scores.shape[1] == 1:
        scores = scores * [-1, 1]
    table = np.full((len(scores), classes.max() + 1), -np.inf)
    table[:, classes] = scores
    return table


def propagation(graph: Graph, known: np.ndarray) -> np.ndarray:
    """Spread the labels along the graph's own edges (Zhou et al., 2004)."""
    step = averaging(graph)
    seeds = 1.0 * (known.filled(-1)[:, None] == np.arange(known.max() + 1))
    scores = seeds
    for _ in range(50):
        scores = 0.9 * (step @ scores) + 0.1 * seeds
    return scores


def averaged(graph: Graph, known: np.ndarray) -> np.ndarray:
    """Fit a logistic regression to features averaged over two hops (Wu et al., 2019)."""
    step = averaging(graph)
    model = LogisticRegression(C=10, max_iter=1000)
    model.fit(step[~known.mask] @ step @ graph.features, known.compressed())
    scores = step @ (step @ (graph.features @ model.coef_.T)) + model.intercept_
    return by_class(scores, model.classes_)


def booster(graph: Graph, known: np.ndarray) -> np.ndarray:
    """Fit a booster to each node's features, and to their means one and two hops away."""
    own = graph.features
    if own.shape[1] > N_COMPONENTS:
        own = TruncatedSVD(N_COMPONENTS, random_state=0).fit_transform(own)
    own = own.toarray() if sparse.issparse(own) else own
    mean = normalize(adjacency(graph), "l1")
    rows = np.hstack([own, mean @ own, mean @ (mean @ own)])
    # The default of 20 nodes a leaf would allow no split of 25 labels.
    model = HistGradientBoostingClassifier(
        min_samples_leaf=min(20, known.count() // 8), random_state=0
    )
    model.fit(rows[~known.mask], known.compressed())
    return by_class(model.decision_function(rows), model.classes_)


def gcn(graph: Graph, known: np.ndarray) -> np.ndarray:
    """Train a two-layer graph convolutional network (Kipf and Welling, 2017), on sparse inputs."""
    import torch
    from torch.nn import functional

    class Product(torch.autograd.Function):
        """A constant sparse matrix times a tensor; on a CPU, scipy's product is the quicker."""

        @staticmethod
        def forward(context, matrix, values):
            context.matrix = matrix
            return torch.from_numpy(matrix @ values.detach().numpy())

        @staticmethod
        def backward(context, gradient):
            return None, torch.from_numpy(context.matrix.T @ gradient.numpy())

    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    step, features = averaging(graph).astype(np.float32), graph.features.astype(np.float32)
    first = torch.nn.Linear(features.shape[1], 64)
    second = torch.nn.Linear(64, int(known.max()) + 1)
    optimizer = torch.optim.Adam(
        [*first.parameters(), *second.parameters()], lr=0.01, weight_decay=5e-4, fused=True
    )

    def forward(is_training: bool) -> torch.Tensor:
        hidden = Product.apply(step, Product.apply(features, first.weight.T.contiguous()))
        hidden = (hidden + first.bias).relu()
        if is_training:  # dropout of a half
            hidden = 2 * hidden * torch.from_numpy(rng.integers(2, size=hidden.shape, dtype=bool))
        return Product.apply(step, hidden @ second.weight.T) + second.bias

    labels = torch.from_numpy(known.astype(np.int64).filled(-100))
    for _ in range(200):
        optimizer.zero_grad()
        functional.cross_entropy(forward(is_training=True), labels).backward()
        optimizer.step()
    return forward(is_training=False).detach().numpy()
