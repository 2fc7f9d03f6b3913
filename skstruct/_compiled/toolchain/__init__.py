"""How the loops become machine code, and the vector types that they are written in."""
