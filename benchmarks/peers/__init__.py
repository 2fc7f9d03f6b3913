"""Other libraries are installed and run here, each in an environment of its own."""
