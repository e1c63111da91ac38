"""Where and how work runs: threads or a cluster, progress, the cache, and safe output."""
