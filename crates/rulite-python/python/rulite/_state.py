"""What runs leave behind for later ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn, final

from numpy.typing import NDArray

from . import _native


@final
class State(Mapping[str, NDArray[Any]]):
    """A model's variable tensors, resource variables and linked tensors, as copies by name.

    `State()` is how every model begins. A state lives in memory alone, so it cannot be pickled.
    """

    def __init__(self) -> None:
        self._saved = _native.State()

    @classmethod
    def _of(cls, saved: _native.State) -> State:
        state = cls()
        state._saved = saved
        return state

    def copy(self) -> State:
        """A state that later runs leave as this one is now. It costs next to nothing."""
        return State._of(self._saved)

    def _by_name(self) -> dict[str, NDArray[Any]]:
        named: dict[str, NDArray[Any]] = {}
        for position, (name, value) in enumerate(self._saved.items()):
            named[f"{name}#{position}" if name in named else name] = value
        return named

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._by_name()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name())

    def __len__(self) -> int:
        return len(self._by_name())

    def __copy__(self) -> State:
        return self.copy()

    def __deepcopy__(self, memo: object) -> State:
        return self.copy()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a rulite.State cannot be pickled: it lasts only as long as the model that it is of")

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name!r}: {value.dtype}{list(value.shape)}" for name, value in self._by_name().items())
        return f"<rulite.State {{{shapes}}}>"
