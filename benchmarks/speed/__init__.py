"""Times the fast paths beside their peers, for docs/measurements/speed.md."""
