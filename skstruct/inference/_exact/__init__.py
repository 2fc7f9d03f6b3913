"""The best labellings and the exact marginals of graphs with cycles."""
