"""Inputs that have been opened and checked, with a subclass of `Media` for each kind."""
