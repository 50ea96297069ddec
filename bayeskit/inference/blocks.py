"""Long jobs in pieces: bounded memory, and a progress bar once they have run a while."""

from collections.abc import Iterator
from typing import Any

# Temporaries of this many doubles stay in the processor's cache and in the allocator's pool.
BLOCK_SIZE = 16_000
_QUIET_SECONDS = 2.0


def blocks(length: int, width: int, *, size: int = BLOCK_SIZE) -> Iterator[slice]:
    """Slices of `length` items, each covering about `size` numbers at `width` an item."""
    step = max(1, size // max(width, 1))
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def progress_bar(
    description: str, total: int | None, *, show: bool = True, counts: bool = True
) -> Any:
    """A tqdm bar that stays hidden on short runs. Without `counts` it shows only a percentage."""
    from tqdm import tqdm

    options: dict[str, Any] = {} if show else {"disable": True}
    if not counts:
        options["bar_format"] = "{l_bar}{bar}| {elapsed}<{remaining}"
    return tqdm(desc=description, total=total, delay=_QUIET_SECONDS, leave=False, **options)
