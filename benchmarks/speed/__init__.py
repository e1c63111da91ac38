"""Times the fast paths beside their peers: `python -m benchmarks.speed`. See docs/speed.md."""
