"""Classifying whole files. `training.py` runs the steps, and is the place to start reading.

A `sampling` of descriptors gives the `codebook`, which turns each file into `vectors`. `selection`
chooses their normalization, by validating an `svm`. The result is the `model`.
"""
