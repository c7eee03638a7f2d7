"""The checksum of an archive's bytes, kept in the space that HDF5 leaves free at a file's start.

It covers names, settings and text as well as numbers, and is checked before HDF5 reads anything.
"""

import hashlib
from typing import BinaryIO

RESERVED_BYTES = 512
_LABEL = b"Ranvier archive (HDF5). SHA-256 of all after the first 512 bytes: "


def seal(file: BinaryIO) -> None:
    first_bytes = _first_bytes(file)
    file.seek(0)
    file.write(first_bytes)


def is_sealed(file: BinaryIO) -> bool:
    file.seek(0)
    return file.read(len(_LABEL)) == _LABEL


def is_intact(file: BinaryIO) -> bool:
    file.seek(0)
    return file.read(RESERVED_BYTES) == _first_bytes(file)


def _first_bytes(file: BinaryIO) -> bytes:
    file.seek(RESERVED_BYTES)
    digest = hashlib.sha256()
    while block := file.read(2**18):
        digest.update(block)
    return (_LABEL + digest.hexdigest().encode() + b"\n").ljust(RESERVED_BYTES, b"\0")
