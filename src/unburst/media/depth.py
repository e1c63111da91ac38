"""The white of a camera that stores its 10, 12 or 14 bits in 16, and does not say so."""

DEEPEST = 65535


def white_level(brightest: float) -> int:
    """That of the least usual depth which holds this level."""
    return next((2**bits - 1 for bits in (8, 10, 12, 14) if brightest < 2**bits), DEEPEST)
