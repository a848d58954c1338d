from types import SimpleNamespace
from unittest.mock import AsyncMock

from bot.slack.client.files import FileRef
from bot.slack.incoming.clips import read_transcript


async def test_a_megabyte_of_cue_marks_does_not_hold_up_a_transcript():
    captions = b"WEBVTT\n\n00:00.000 --> 00:01.000\nRefund order 7\n\n" + b"-->" * 350_000
    files = SimpleNamespace(download=AsyncMock(return_value=captions))
    transcript = await read_transcript(files, FileRef(id="F1", name="clip", captions_url="captions"))
    assert transcript.content == b"Refund order 7\n"
