"""What all algorithms on graphs read and write."""
