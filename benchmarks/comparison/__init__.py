"""The parts of the side-by-side benchmark that run beside skstruct."""
