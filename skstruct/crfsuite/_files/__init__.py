"""CRFsuite's model files."""
