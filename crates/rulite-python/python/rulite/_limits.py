"""How much a model may ask for."""

import sys
from dataclasses import dataclass
from typing import final

from . import _native

_MEMORY, _GROWTH, _RANK, _NESTING = _native.default_limits()


@final
@dataclass(frozen=True, kw_only=True)
class Limits:
    """How much a model may ask for. Past a limit, preparing or running raises a `RuntimeError` that names it.

    Raises:
        ValueError: A limit is no integer from 0 to `sys.maxsize * 2 + 1`.
    """

    memory: int = _MEMORY
    """The most bytes for the tensors of one interpreter or run, without the weights."""
    growth: int = _GROWTH
    """How many times larger than the weights and inputs a step of over 128 MiB may be."""
    rank: int = _RANK
    """The most dimensions of a tensor."""
    nesting: int = _NESTING
    """How deep subgraphs may call one another. Each level takes some of the thread's stack."""

    def __post_init__(self) -> None:
        most = sys.maxsize * 2 + 1
        for name, value in vars(self).items():
            if not (isinstance(value, int) and 0 <= value <= most):
                raise ValueError(f"the {name} limit must be an int from 0 to {most}, not {value!r}")
