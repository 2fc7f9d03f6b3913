"""Methods that minimise J. Each yields true bounds; ``loop`` decides when to stop."""
