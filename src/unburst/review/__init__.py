"""Checking detections by eye and ear, on a page that needs no server."""

from .writing import Review, write_page

__all__ = ["Review", "write_page"]
