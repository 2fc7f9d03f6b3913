"""The ways to learn from a partly labelled network, and the choice among them."""
