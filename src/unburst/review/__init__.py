"""Checking detections by eye and ear, on a page that needs no server."""
