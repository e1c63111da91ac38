"""Finding events in a table of cells: propose, rescore, refine, suppress and calibrate."""
