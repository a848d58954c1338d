"""The how-to in docs/tools/http.md, against a real Alertmanager."""

import aiohttp
import pytest

from tests.rig.fakes.model import calls, echo
from tests.rig.programs.alertmanager import embedded_spec, running_alertmanager
from tests.rig.setups.manual import how_to

HOW_TO = how_to("tools/http.md")
SILENCE = {
    "matchers": [{"name": "alertname", "value": "DiskFull", "isRegex": False}],
    "startsAt": "2099-01-01T00:00:00Z",
    "endsAt": "2099-01-01T02:00:00Z",
    "comment": "Resizing the disk",
}


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_a_silence_is_created_after_approval(stopped_bot, slack, model, service, tmp_path):
    async with running_alertmanager(tmp_path, service.url, "unused") as url, aiohttp.ClientSession() as http:

        async def silences():
            async with http.get(f"{url}/api/v2/silences") as reply:
                return await reply.json()

        stopped_bot.environment["ALERTMANAGER_URL"] = url
        (stopped_bot.folder / "alertmanager.yaml").write_text(embedded_spec())
        await stopped_bot.start(HOW_TO["yaml"])

        model.will(calls("alertmanager_postSilences", **SILENCE), calls("alertmanager_getSilences"), echo)
        thread = await slack.mention("silence DiskFull for two hours while I resize the disk")
        card = await thread.card("DiskFull")
        assert await silences() == []

        await card.approve()
        await thread.answer("Resizing the disk")
        [silence] = await silences()
        assert (silence["createdBy"], silence["endsAt"][:16]) == ("signoff", "2099-01-01T02:00")
        assert [(each["name"], each["value"]) for each in silence["matchers"]] == [("alertname", "DiskFull")]
