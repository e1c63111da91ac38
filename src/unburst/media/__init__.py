"""Inputs that have been opened and checked: one file for each kind."""
