"""The model file: its archive, and the upgrades from older formats."""
