"""Training a Localizer. `training.py` runs the steps, and is the place to start reading.

`plan` settles sizes, `describe` builds the `corpus`, `mining` trains detectors in rounds from
`examples` with the `learners`, `calibration` turns scores into probabilities, and `validation`
reports how well it went.
"""
