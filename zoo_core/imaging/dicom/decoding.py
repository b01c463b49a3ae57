"""Which library decodes which compression.

By default pydicom uses GDCM if that is installed, and GDCM can end the whole process on a damaged image.
"""

import numpy as np
import pydicom
from pydicom import encaps, pixels, uid

_JPEG_PROCESSES = (50, 51, 53, 55, 57, 70)
_JPEG_XL = (110, 111, 112)
_ENCAPSULATED_UNCOMPRESSED = "1.2.840.10008.1.2.1.98"
_HTJ2K: tuple[str, ...] = (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)
_IMAGECODECS = {
    **{f"1.2.840.10008.1.2.4.{number}": "jpeg8_decode" for number in _JPEG_PROCESSES},
    **{f"1.2.840.10008.1.2.4.{number}": "jpegxl_decode" for number in _JPEG_XL},
    **dict.fromkeys(_HTJ2K, "jpeg2k_decode"),
    _ENCAPSULATED_UNCOMPRESSED: "none_decode",
}
_PYDICOM_PLUGINS = {
    **dict.fromkeys((uid.JPEG2000Lossless, uid.JPEG2000), "pillow"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls"),
    uid.RLELossless: "pydicom",
}


def pixel_array(image: pydicom.Dataset) -> np.ndarray:
    syntax = image.file_meta.TransferSyntaxUID
    if syntax in _IMAGECODECS:
        return _decoded(image, _IMAGECODECS[syntax])
    return pixels.pixel_array(image, decoding_plugin=_PYDICOM_PLUGINS.get(syntax, ""))


def _decoded(image: pydicom.Dataset, decoder: str) -> np.ndarray:
    import imagecodecs

    count, item_bytes = int(image.get("NumberOfFrames") or 1), image.BitsAllocated // 8
    frames = np.empty((count, image.Rows * image.Columns), f"<u{item_bytes}")
    streams = encaps.generate_frames(image.PixelData, number_of_frames=count)
    for frame, stream in zip(frames, streams, strict=True):
        decoded = getattr(imagecodecs, decoder)(stream)
        frame[:] = (
            np.frombuffer(decoded, frame.dtype, frame.size) if isinstance(decoded, bytes) else decoded.ravel()
        )
    # Shifting the stored bits to the top and back gives signed pixels their sign.
    unused = image.BitsAllocated - image.BitsStored
    return (frames << unused).view(f"<{'i' if image.PixelRepresentation else 'u'}{item_bytes}") >> unused
