"""Parsing one DICOM file, in time and memory that its size bounds."""

import io
import zlib
from typing import IO

import pydicom
from pydicom import uid

from zoo_core.base.limits import check_unpacked_size
from zoo_core.imaging.dicom.files import File

_EMPTY_ATTRIBUTE = bytes(8)
_MOST_EMPTY_ATTRIBUTES = 64
_SYNTAXES = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
_META_BYTES = 2048
_META_LENGTH = slice(140, 144)  # where a file states the length of its meta information
_INFLATED_AT_ONCE = 1 << 24


class _EndingAtZeros:
    """A stream that ends where its attributes give way to zeros, which pydicom would parse for minutes."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._empty = stream, 0
        self.seek, self.tell = stream.seek, stream.tell

    def read(self, size: int = -1) -> bytes:
        content = self._stream.read(size)
        if content == _EMPTY_ATTRIBUTE:
            self._empty += 1
        elif content:
            self._empty = 0
        return b"" if self._empty > _MOST_EMPTY_ATTRIBUTES else content


def parse(file: File, with_pixels: bool) -> pydicom.Dataset:
    """Read a file with or without a preamble. Its transfer syntax is always set."""
    with file.open("rb") as stream:
        _check_if_deflated(stream)
        guarded: IO[bytes] = _EndingAtZeros(stream)  # type: ignore[assignment]
        dataset = pydicom.dcmread(guarded, stop_before_pixels=not with_pixels, force=True)
    dataset.buffer = None  # it would keep the stream, which is closed
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little_endian = map(bool, dataset.original_encoding)
        dataset.file_meta.TransferSyntaxUID = _SYNTAXES[implicit, little_endian]
    return dataset


def _check_if_deflated(stream: IO[bytes]) -> None:
    """pydicom inflates such a file whole, however large it becomes."""
    opening = stream.read(_META_BYTES)
    if uid.DeflatedExplicitVRLittleEndian.encode() in opening:
        stream.seek(_META_LENGTH.stop + int.from_bytes(opening[_META_LENGTH], "little"))
        inflater, rest = zlib.decompressobj(-zlib.MAX_WBITS), stream.read()
        unpacked, packed = 0, len(rest)
        while rest:
            unpacked += len(inflater.decompress(rest, _INFLATED_AT_ONCE))
            check_unpacked_size(unpacked, packed)
            rest = inflater.unconsumed_tail
    stream.seek(0, io.SEEK_SET)
