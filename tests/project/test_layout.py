"""Imports run one way, and the seams stay cut."""

import ast
import graphlib
from pathlib import Path

import skstruct

ROOT = Path(skstruct.__file__).parent
# A module belongs to the longest of these that its name starts with. It may import from its own
# layer and from those before it.
LAYERS = """
    _utils _compiled.toolchain _compiled.algebra _compiled.graphs _compiled.trees _compiled
    _data.frames _data.conversions _data.grids _data.joining _data.pyg
    graph _data kernels inference._result inference._problem inference._reference
    inference._exact.limits inference._oracles inference._exact inference._oracles.cliques
    inference._oracles.exact
    inference._decoding inference _model.weights _model _solvers _fitting _shards _scoring metrics
    _out_of_fold model_selection preprocessing _tuning _transduction _estimators crfsuite _install
    _importance inspection stability
    datasets plotting distributed torch
    __init__ _study_checks _study __main__
""".split()  # noqa: SIM905
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in ROOT.rglob("*.py")
}


def layer(module):
    return LAYERS.index(max((n for n in LAYERS if f"{module}.".startswith(f"{n}.")), key=len))


def imports(module):
    """Also those within functions, and those made for type checking."""
    names = []
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            names += [n if n.removeprefix("skstruct.") in TREES else node.module for n in inner]
    return {n.partition(".")[2] or "__init__" for n in names if n.split(".")[0] == "skstruct"}


def test_no_module_imports_from_a_later_layer():
    assert [(a, b) for a in TREES for b in imports(a) if layer(b) > layer(a)] == []


def test_imports_form_no_cycle():
    order = graphlib.TopologicalSorter({module: imports(module) for module in TREES})
    assert set(order.static_order()) == set(TREES)


def test_weights_solvers_and_built_in_backends_are_never_type_tested():
    homes = (
        "_model.weights.",
        "_solvers.",
        "inference._map",
        "inference._lp",
        "inference._qp",
        "inference._sum",
    )
    kinds = {
        node.name
        for module, tree in TREES.items()
        for node in tree.body
        if module.startswith(homes) and isinstance(node, ast.ClassDef)
    }
    tested = {
        getattr(name, "id", None)
        for tree in TREES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "isinstance"
        for name in ast.walk(node.args[1])
    }
    assert {"KernelBlock", "KernelNodes", "SumProductInference"} <= kinds and not kinds & tested
