"""The shapes in which servers stream a reply."""

import pytest

from agents.completions import Completion


def read(*chunks):
    completion = Completion()
    return [completion.add(chunk) for chunk in chunks], completion.message()


def delta(finish_reason=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish_reason}]}


def part(name=None, arguments=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


TWO_CALLS = {
    "interleaved by index": [
        part("a", '{"n"', index=0, id="1"),
        part("b", "", index=1, id="2"),
        part(None, ":1}", index=0),
        part(None, '{"n":2}', index=1, id=""),
    ],
    "all at index 0": [part("a", '{"n":1}', index=0, id="1"), part("b", '{"n":2}', index=0, id="2")],
    "no index": [part("a", '{"n"', id="1"), part(None, ":1}"), part("b", '{"n":2}', id="2")],
    "id and name repeated": [
        part("a", '{"n"', index=0, id="1"),
        part("a", ":1}", index=0, id="1"),
        part("b", '{"n":2}', index=1, id="2"),
    ],
    "the id first, alone": [
        delta(tool_calls=[{"index": 0, "id": "1"}]),
        part("a", '{"n":1}', index=0),
        part("b", '{"n":2}', index=1, id="2"),
    ],
    "arguments as objects": [part("a", {"n": 1}, index=0, id="1"), part("b", {"n": 2}, index=1, id=2)],
}


@pytest.mark.parametrize("chunks", TWO_CALLS.values(), ids=TWO_CALLS)
def test_calls_are_put_together_and_kept_apart(chunks):
    calls = [(each["id"], each["name"], each["args"].replace(" ", "")) for each in read(*chunks)[1].tool_call_chunks]
    assert calls == [("1", "a", '{"n":1}'), ("2", "b", '{"n":2}')]


def test_arguments_that_were_cut_off_stay_so():
    assert read(part("mail", '{"to":"alice@exa', index=0))[1].tool_call_chunks[0]["args"] == '{"to":"alice@exa'


def test_only_the_answers_text_is_shown():
    blocks = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}, {"type": "text", "text": "l"}, "o"]
    empty = [{"choices": []}, {"choices": None}, {"choices": [{"delta": None}]}, delta(reasoning_content="Hm")]
    shown, message = read(*empty, delta(content="Hel"), delta(content=blocks))
    assert (list(filter(None, shown)), message.text) == (["Hel", "lo"], "Hello")


def test_the_last_reason_and_the_last_count_stand():
    def counted(received):
        return {"usage": {"prompt_tokens": 9, "completion_tokens": received}}

    _, message = read(
        delta("stop") | counted(1), delta("length") | counted(2), delta() | {"usage": {"prompt_tokens": 0}}
    )
    assert message.response_metadata["finish_reason"] == "length"
    assert message.usage_metadata == {"input_tokens": 9, "output_tokens": 2, "total_tokens": 11}


def usage(**counts):
    return {"usage": {f"{kind}_tokens": count for kind, count in counts.items()}}


WORDS = delta(content="x" * 40)
COUNTS = {
    "reasoning only in the total": ([WORDS, usage(prompt=100, completion=5, total=5105)], (100, 5005, 0)),
    "reasoning and no count": ([delta(reasoning_content="y" * 400), WORDS], (0, 0, 440)),
    "a first count, then a break": ([usage(prompt=100, completion=1), WORDS], (100, 1, 40)),
    "each side in its own report": ([usage(prompt=100), WORDS, usage(completion=9, total=9)], (100, 9, 0)),
    "only the prompt": ([part("a", "{}"), usage(prompt=100, total=100)], (100, 0, 3)),
}


@pytest.mark.parametrize(("chunks", "expected"), COUNTS.values(), ids=COUNTS)
def test_all_that_the_model_wrote_is_counted_or_known_not_to_be(chunks, expected):
    completion = Completion()
    for chunk in chunks:
        completion.add(chunk)
    assert (completion.sent, completion.received, completion.uncounted) == expected
    assert completion.is_counted == (expected[2] == 0)
