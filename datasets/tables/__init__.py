"""How tables and arrays of samples are read. `datasets.sequence` is the way in."""
