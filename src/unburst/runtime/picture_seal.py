"""A checksum in a picture's metadata, which shows that unburst drew it and nobody edited it."""

import hashlib
import zlib

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
_PREFIX, _DIGITS, _CRC_BYTES = b"unburst, seal ", 16, 4
BLANK_SEAL = {"Creator": _PREFIX.decode() + "0" * _DIGITS}


def sealed(picture: bytes) -> bytes:
    """Fill in the blank seal that the picture was saved with."""
    before, _, rest = picture.partition(_PREFIX)
    after = rest[_DIGITS:]
    seal = _PREFIX + hashlib.sha256(before + after[_CRC_BYTES:]).hexdigest()[:_DIGITS].encode()
    if picture.startswith(b"\x89PNG"):  # each chunk ends in a checksum of its own
        after = zlib.crc32(b"tEXtCreator\0" + seal).to_bytes(_CRC_BYTES) + after[_CRC_BYTES:]
    return before + seal + after


def is_sealed(picture: bytes) -> bool:
    return sealed(picture) == picture
