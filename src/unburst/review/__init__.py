"""Marking events and checking detections by eye and ear, in a browser.

One front end, in `page/`, works on either of two stores. `writing` embeds excerpts in a page that
can be sent to someone, for `unburst review`. `server` reads a folder on demand, for
`unburst label`. Both draw recordings with `clips`.
"""

from .writing import Review, write_page

__all__ = ["Review", "write_page"]
