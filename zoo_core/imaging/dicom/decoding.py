"""Which library decodes which compression. This module is also pydicom's plugin for lossless JPEG.

By default pydicom uses GDCM if that is installed, and GDCM can end the whole process on a damaged image.
"""

import numpy as np
import pydicom
from pydicom import pixels, uid
from pydicom.pixels.decoders.base import DecodeRunner

DECODER_DEPENDENCIES = dict.fromkeys((uid.JPEGLossless, uid.JPEGLosslessSV1), ("imagecodecs",))
_PLUGINS = {
    **dict.fromkeys(DECODER_DEPENDENCIES, "imagecodecs"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "pillow"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls"),
    uid.RLELossless: "pydicom",
}


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


def decode_frame(stream: bytes, runner: DecodeRunner) -> bytes:
    import imagecodecs

    kind = np.dtype(f"<u{runner.bits_allocated // 8}")
    return imagecodecs.jpeg8_decode(stream).astype(kind).tobytes()


def pixel_array(image: pydicom.Dataset) -> np.ndarray:
    plugin = _PLUGINS.get(image.file_meta.get("TransferSyntaxUID"), "")
    return pixels.pixel_array(image, decoding_plugin=plugin)


for _syntax in DECODER_DEPENDENCIES:
    pixels.get_decoder(_syntax).add_plugin("imagecodecs", (__name__, "decode_frame"))
