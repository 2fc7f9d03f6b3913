"""Douglas-Rachford splitting of the dual of LP and QP models."""
