"""Refusing a file that would unpack to far more than it can honestly hold, before it is unpacked."""

from zoo_core.base.errors import InputError

MAX_ARCHIVE_BYTES = 16_000_000_000
MAX_PACKING_RATIO = 200
_ALWAYS_SAFE_BYTES = 100_000_000


def check_unpacked_size(unpacked: int, packed: int, limit: int = MAX_ARCHIVE_BYTES) -> None:
    """Check the bytes that an archive declares against `limit`, and against its own size."""
    if unpacked > limit:
        raise InputError(f"the archive unpacks to over the limit of {limit:,} bytes; unpack it yourself")
    if unpacked > max(_ALWAYS_SAFE_BYTES, MAX_PACKING_RATIO * packed):
        raise InputError(
            f"the archive unpacks to {unpacked:,} bytes, over the limit of {MAX_PACKING_RATIO} times its size"
        )
