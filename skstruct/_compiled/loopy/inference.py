"""Sweep the messages of graphs with cycles until their bounds meet.

Strong couplings make plain sweeps crawl. Two kinds of jump then speed them up, and each is kept
only if it lowers the upper bound.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skstruct._compiled.algebra.rows import Span
from skstruct._compiled.algebra.vectors import add_into, combine, scale_into
from skstruct._compiled.graphs.potentials import Potentials, Sink
from skstruct._compiled.graphs.stopping import Stopping, is_close, is_settled
from skstruct._compiled.loopy.anderson import History, accelerate
from skstruct._compiled.loopy.messages import (
    Loopy,
    LoopyWork,
    feasible_value,
    sweep_backward,
    sweep_forward,
    write_marginals,
)
from skstruct._compiled.toolchain.arrays import Floats1D, Longs1D
from skstruct._compiled.toolchain.decorators import entry, inline, routine
from skstruct._compiled.trees.soft_messages import KEY

_PLAIN, _PLAIN_WITH_HUBS = 20, 120  # sweeps before Anderson acceleration starts
_STRIDE = 40  # sweeps between jumps along the drift


class Jumps(NamedTuple):
    """One thread's arrays for the jumps, which act on ``Loopy.memory`` as one flat vector."""

    messages: Floats1D  # ((nodes + edges) · padded K,): a view of that memory
    starts: Longs1D  # (graphs + 1,): where each graph's part of it starts
    history: History
    anchor: Floats1D  # (largest part,): a graph's messages as they were _STRIDE sweeps ago


class Sweeper(NamedTuple):
    """The arguments of a forward sweep over one graph."""

    theta: Potentials
    state: Loopy
    graph: int
    work: LoopyWork
    temperature: float


@routine
def _bound(task: Sweeper) -> float:
    """Return the upper bound, worked out afresh from the backward messages."""
    return sweep_forward(task.theta, task.state, task.graph, task.work, task.temperature)


@routine
def _retreat(task: Sweeper, messages: np.ndarray, plain: np.ndarray, limit: float) -> float:
    """Draw accelerated messages back to the plain ones until the bound is within a limit."""
    bound = np.inf
    for kept in (0.25, 0.1, 0.01, 0.0):
        if kept > 0:
            combine(messages, kept, messages, 1 - kept, plain)
        else:
            scale_into(messages, 1.0, plain)  # even if they have overflowed
        bound = _bound(task)
        if bound <= limit:
            break
    return bound


@routine
def _follow_drift(task: Sweeper, messages: np.ndarray, change: np.ndarray, bound: float) -> float:
    """Go on along a change, in doubling steps, while the bound falls."""
    for power in range(40):
        add_into(messages, 2.0**power, change)
        trial = _bound(task)
        if not trial < bound:
            add_into(messages, -(2.0**power), change)
            return _bound(task)
        bound = trial
    return bound


@inline
def _has_hubs(state: Loopy, graph: int) -> bool:
    least = 1.0
    for pace in state.pace[state.graph_starts[graph] : state.graph_starts[graph + 1]]:
        least = min(least, pace)
    return least < 1


@entry
def pass_messages(
    theta: Potentials,
    state: Loopy,
    span: Span,
    work: LoopyWork,
    jumps: Jumps,
    temperature: float,
    stopping: Stopping,
    sink: Sink,
) -> None:
    """Sweep each graph of a span until its bounds meet, and give the sink its marginals.

    The bounds are added to those in ``stopping``. ``theta.node_table`` must be the unaries
    themselves, of shape (n, padded K).
    """
    work.factor.facts[KEY] = -1
    history = jumps.history
    for graph in range(span[0], span[1]):
        if state.graph_starts[graph] == state.graph_starts[graph + 1]:
            continue
        task = Sweeper(theta, state, graph, work, temperature)
        messages = jumps.messages[jumps.starts[graph] : jumps.starts[graph + 1]]
        start, anchor = history.start[: len(messages)], jumps.anchor[: len(messages)]
        upper = _bound(task)
        step = 1.0
        check = 2
        age = 0
        before = upper
        has_hubs = _has_hubs(state, graph)
        plain = _PLAIN_WITH_HUBS if has_hubs else _PLAIN
        for sweep in range(1, stopping.max_sweeps + 1):
            limit = upper + 1e-14 * abs(upper)
            if sweep > plain:
                scale_into(start, 1.0, messages)
            sweep_backward(theta, state, graph, work, temperature, step)
            if sweep > plain:
                accelerate(messages, history, age)
                age += 1
            upper = _bound(task)
            if age > 1 and not upper <= limit:
                upper = _retreat(task, messages, history.image, limit)
                age = 0
            # A plain update can overshoot too. While hubs catch up, a brief rise is no sign of it.
            overshot = not upper <= limit
            if has_hubs:
                overshot = sweep == check > _PLAIN and upper > before
            if overshot:
                step = max(0.5 * step, 0.1)
            if sweep % _STRIDE == 0:
                combine(start, 1.0, messages, -1.0, anchor)
                scale_into(anchor, 1.0, messages)
                if sweep > max(_STRIDE, plain):
                    upper = _follow_drift(task, messages, start, upper)
                    age = 0
            if sweep == check:
                check += max(2, sweep // 3)
                change = write_marginals(state, graph, work, temperature, sink)
                # Finding the lower bound costs several sweeps, and it lags behind the upper.
                guess = 2 * upper - before
                may_stop = sweep < stopping.max_sweeps and is_close(stopping, graph, guess, upper)
                before = upper
                if may_stop or (sweep > _PLAIN and change < stopping.settled):
                    add_edges = sweep < 0  # a literal False would have the callee compiled twice
                    lower = feasible_value(theta, state, graph, work, temperature, sink, add_edges)
                    is_at_rest = is_settled(stopping, graph, lower, upper, change)
                    if is_at_rest or is_close(stopping, graph, lower, upper):
                        break
            if stopping.interrupted[0]:
                return
        write_marginals(state, graph, work, temperature, sink)
        add_edges = len(sink.edge_totals) > 0
        lower = feasible_value(theta, state, graph, work, temperature, sink, add_edges)
        stopping.lower[graph] += lower
        stopping.upper[graph] += max(upper, lower)


@entry
def bound_maximum(
    theta: Potentials, state: Loopy, span: Span, work: LoopyWork, upper: Floats1D
) -> None:
    """Bound the LP of each graph in a span from above, by the messages as they stand.

    The bounds are added to ``upper``, of shape (graphs,).
    """
    for graph in range(span[0], span[1]):
        upper[graph] += _bound(Sweeper(theta, state, graph, work, 0.0))
