"""Conversations with a toy language model."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import rulite

TOY = Path(__file__).parents[2] / "rulite-lm/tests/toy.litertlm"
MODEL = rulite.LanguageModel(TOY)


def test_an_answer_streams_into_the_messages() -> None:
    chat = MODEL.conversation("c")
    answer = chat.send("d")
    pieces = list(answer)
    assert len(pieces) > 1 and answer.ending == "stop"
    assert str(answer) == "".join(pieces) == str(MODEL.conversation().complete("<u>c<e><u>d<e><a>"))
    assert [message["content"] for message in chat.messages] == ["c", "d", str(answer)]
    assert MODEL.decode(MODEL.encode("cab é")) == "<s>cab é"


def test_copies_go_on_alone_on_any_thread() -> None:
    chat = MODEL.conversation("fig head")
    chat.sampling = rulite.Sampling(temperature=1, seed=3, max_tokens=9)
    expected = [str(chat.copy().send(word)) for word in "cdef"]
    chat.read_ahead()
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(str, [chat.copy().send(word) for word in "cdef"])) == expected
    assert (len(chat.messages), chat.token_count) == (1, 11)


def test_cancelling_or_a_new_turn_ends_an_answer() -> None:
    chat = MODEL.conversation("c")
    answer = chat.send("d")
    first = next(answer)
    chat.cancel()
    assert (str(answer), answer.ending) == (first, "cancelled")
    unread = chat.send("e")
    chat.send("f")
    assert (list(unread), unread.ending) == ([], "cancelled")


def test_a_failed_turn_is_forgotten() -> None:
    chat = rulite.LanguageModel(TOY, context_length=8).conversation("c")
    with pytest.raises(ValueError, match="no bad words"):
        chat.send("bad")
    with pytest.raises(ValueError, match="context holds 8"):
        chat.send("fig head")
    with pytest.raises(RuntimeError, match="has filled"):
        str(chat.send("d"))
    assert chat.messages == [{"role": "system", "content": "c"}]
    with pytest.raises(ValueError, match="not a language model"):
        rulite.LanguageModel(__file__)
