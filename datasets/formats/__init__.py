"""Labels as labelling tools save them, and results in the same formats."""
