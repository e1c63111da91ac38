"""The TIFFs of scientific cameras that Pillow does not open."""

from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, TiffImageFile


class DeepTiff(TiffImageFile):
    """Packed 10, 12 or 14 bits, or big-endian WhiteIsZero, opened as if it were plain 16-bit.

    Its size and tags are true. Packed pixels need another decoder, and none is inverted.
    """

    def _setup(self) -> None:
        true = {tag: self.tag_v2.get(tag) for tag in (BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION)}
        bits, photometric = true.values()
        if not bits or bits[0] not in (10, 12, 14, 16) or photometric not in (0, 1, 2):
            raise SyntaxError("not a deep TIFF")
        self.tag_v2[BITSPERSAMPLE] = (16,) * len(bits)
        self.tag_v2[PHOTOMETRIC_INTERPRETATION] = photometric or 1
        super()._setup()
        self.tag_v2.update(true)
