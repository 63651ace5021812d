"""Chat with a language model."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TypedDict

from . import _native


class Message(TypedDict):
    """One turn. The role is `system`, `user` or `assistant`."""

    role: str
    content: str


@dataclasses.dataclass(slots=True)
class Sampling:
    """How each token of an answer is chosen, and how many there may be."""

    temperature: float = 0.0
    """Zero always takes the likeliest token, and one follows the model's probabilities."""
    top_k: int | None = None
    top_p: float = 1.0
    seed: int | None = None
    max_tokens: int | None = None


class LanguageModel:
    """A `.litertlm` file or a `.task` bundle, whose weights any number of conversations share.

    Args:
        path: The file.
        threads: How many threads a conversation may use. The default is all cores.
        context_length: The most tokens in a conversation, if that is to be less than the file allows.

    Raises:
        ValueError: The file cannot be read, or is no language model.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, threads: int | None = None, context_length: int | None = None
    ) -> None:
        self._native = _native.LanguageModel(path, threads, context_length)

    @property
    def context_length(self) -> int:
        """The most tokens that a conversation holds, prompts and answers together."""
        return self._native.context_length()

    @property
    def unused_graphs(self) -> list[str]:
        """The parts of the file that text does not need, such as those for pictures and sound."""
        return self._native.unused_graphs()

    def conversation(self, system: str | None = None, *, messages: Iterable[Message] = ()) -> Conversation:
        """A new conversation, with the file's own sampling."""
        first: list[Message] = [] if system is None else [{"role": "system", "content": system}]
        return Conversation(self._native.conversation(), [*first, *messages], Sampling(*self._native.sampling()))

    def encode(self, text: str) -> list[int]:
        """The token ids of a prompt, with the model's start token if it has one."""
        return self._native.encode(text)

    def decode(self, ids: Sequence[int]) -> str:
        """The text of some token ids."""
        return self._native.decode(ids)


class Conversation:
    """A series of messages, from `LanguageModel.conversation`. Each turn reads only what is new.

    A turn that fails leaves the messages as they were.
    """

    messages: list[Message]
    """All that was said. It may be changed between answers."""
    sampling: Sampling

    def __init__(self, _state: _native.Conversation, messages: list[Message], sampling: Sampling) -> None:
        self._native, self.messages, self.sampling = _state, messages, sampling
        self._latest: Answer | None = None

    def send(self, text: str) -> Answer:
        """Adds the user's message and begins the answer, which is made as it is iterated.

        Raises:
            ValueError: The prompt is too long, the template fails, or the sampling is out of range.
        """
        return self._begin([{"role": "user", "content": text}], None)

    def reply(self) -> Answer:
        """Begins an answer to the messages as they are."""
        return self._begin([], None)

    def complete(self, text: str) -> Answer:
        """Begins to continue plain text, without a template. The messages take no part."""
        return self._begin([], text)

    def read_ahead(self) -> None:
        """Reads the messages now, so that later turns and copies need not."""
        self._native.read_ahead(_pairs(self.messages))

    def cancel(self) -> None:
        """Ends the answer that is being made. Any thread may call it."""
        self._native.cancel()

    def copy(self) -> Conversation:
        """Another conversation that goes on from here, without reading anything again."""
        messages = [message.copy() for message in self.messages]
        return Conversation(self._native.copy(), messages, dataclasses.replace(self.sampling))

    __copy__ = copy

    @property
    def token_count(self) -> int:
        """How many tokens the cache holds."""
        return self._native.token_count()

    def _begin(self, turn: list[Message], text: str | None) -> Answer:
        self._native.begin(_pairs([*self.messages, *turn]), text, dataclasses.astuple(self.sampling))
        if self._latest is not None:
            self._latest.ending = self._latest.ending or "cancelled"
        said: Message = {"role": "assistant", "content": ""}
        turn = [*turn, said]
        if text is None:
            self.messages += turn
        self._latest = Answer(self._native, self.messages, turn)
        return self._latest


class Answer(Iterator[str]):
    """The pieces of an answer, each made when it is asked for. None splits a character. `str` gives the whole.

    Iterating raises `RuntimeError` if the conversation fills the model's context.
    """

    ending: str | None
    """Once it has ended: `stop`, `limit`, `cancelled` or `failed`."""

    def __init__(self, _state: _native.Conversation, _messages: list[Message], _turn: list[Message]) -> None:
        self._native, self._messages, self._turn, self.ending = _state, _messages, _turn, None

    def __next__(self) -> str:
        if self.ending is not None:
            raise StopIteration
        try:
            piece = self._native.next_piece()
        finally:
            self.ending = self._native.ending()
            if self.ending == "failed":
                self._messages[:] = [kept for kept in self._messages if all(kept is not own for own in self._turn)]
        if piece is None:
            raise StopIteration
        self._turn[-1]["content"] += piece
        return piece

    def __str__(self) -> str:
        for _ in self:
            pass
        return self._turn[-1]["content"]


def _pairs(messages: Iterable[Message]) -> list[tuple[str, str]]:
    return [(message["role"], message["content"]) for message in messages]
