"""Takes the metadata out of an image file, and leaves its compressed pixels as they are."""

import re
import struct

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")

_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
# Inside a scan, FF 00 is a data byte and FF D0 to FF D7 are restarts. None of these has a length.
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_JPEG_SCAN = 0xDA
_JPEG_CODING_SEGMENTS = range(0xC0, 0xE0)

_WEBP_PIXEL_CHUNKS = (b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF")
_WEBP_PIXEL_FLAGS = 0b0001_0010  # transparency and animation


def without_metadata(data: bytes) -> bytes:
    """A PNG, JPEG or WebP file with only what its pixels need. Any other bytes come back as they are.

    Tags, text, colour profiles, thumbnails and whatever follows the image all go. So does an orientation tag, so turn
    the image upright first. A run may store only the file, and makes its sent image again by this, to the byte.
    """
    if data.startswith(_PNG_SIGNATURE):
        return _png(data)
    if data.startswith(_JPEG_START):
        return _jpeg(data)
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return _webp(data)
    return data


def _png(data: bytes) -> bytes:
    kept, view = bytearray(_PNG_SIGNATURE), memoryview(data)
    at = len(_PNG_SIGNATURE)
    while at + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IEND":
            break
        end = at + length + 12  # with its length, kind and checksum
        if kind in _PNG_PIXEL_CHUNKS:
            kept += view[at:end]
        at = end
    kept += _PNG_END
    return bytes(kept)


def _jpeg(data: bytes) -> bytes:
    kept, view = bytearray(_JPEG_START), memoryview(data)
    at, is_in_scan = len(_JPEG_START), False
    while True:
        marker = _JPEG_MARKER.search(data, at)
        if is_in_scan:
            kept += view[at : marker.start() if marker else None]
        if not marker or marker[0] == _JPEG_END:
            kept += _JPEG_END
            return bytes(kept)
        kind, start = marker[0][1], marker.end()
        at = start + int.from_bytes(data[start : start + 2])
        if kind in _JPEG_CODING_SEGMENTS:
            kept += view[marker.start() : at]
        elif body := _colour_coding(kind, data[start + 2 : at]):
            kept += marker[0] + (len(body) + 2).to_bytes(2) + body
        is_in_scan = kind == _JPEG_SCAN


def _colour_coding(kind: int, body: bytes) -> bytes | None:
    """The fixed part of the two application segments that tell a decoder how the colours are coded."""
    if kind == 0xE0 and body.startswith(b"JFIF\0"):
        return body[:12] + b"\0\0"  # a thumbnail of no size
    return body[:12] if kind == 0xEE and body.startswith(b"Adobe") else None


def _webp(data: bytes) -> bytes:
    kept = bytearray(b"WEBP")
    at, last = 12, min(len(data), 8 + int.from_bytes(data[4:8], "little"))
    while at + 8 < last:
        kind, length = struct.unpack_from("<4sI", data, at)
        end = at + 8 + length + length % 2
        if kind == b"VP8X":
            kept += data[at : at + 8] + bytes([data[at + 8] & _WEBP_PIXEL_FLAGS]) + data[at + 9 : end]
        elif kind in _WEBP_PIXEL_CHUNKS:
            kept += data[at:end]
        at = end
    return b"RIFF" + len(kept).to_bytes(4, "little") + kept
