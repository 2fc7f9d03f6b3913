"""What every layer needs: parameters, memory, threads and the stored format."""
