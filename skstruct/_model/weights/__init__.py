"""The kinds of weights. Each exports, loads and preconditions itself; none is type-tested."""
