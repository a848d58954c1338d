"""The `get_weather:` section of a tool, which asks Open-Meteo."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from yarl import URL

from agents.config_types.section import Section
from agents.config_types.values import Text, WebAddress
from agents.tools.base import Declaration, Invocation, Kind, Runner, Signature
from agents.tools.kinds.http.client import Client, open_client
from agents.tools.kinds.http.lookup import look_up
from agents.tools.kinds.weather.forecast import CURRENT, DAILY, SKY, Forecast
from agents.tools.kinds.weather.places import Matches, Place, find
from agents.tools.schemas.parameters import built_in_schema
from approvals.types import Schema

_ARGS: dict[str, Schema] = {
    "place": {
        "type": "string",
        "minLength": 2,
        "maxLength": 200,
        "description": 'A town, with its region or country after a comma if known: "Paris, Texas".',
    },
    "days": {"type": "integer", "minimum": 1, "maximum": 16, "default": 3, "description": "Counting today."},
    "units": {"type": "string", "enum": ["metric", "imperial"], "default": "metric"},
}
_IMPERIAL = {"temperature_unit": "fahrenheit", "wind_speed_unit": "mph", "precipitation_unit": "inch"}


class GetWeather(Section, Kind):
    api_key: Text | None = None
    """For Open-Meteo's commercial service, whose addresses are then the defaults."""
    geocoding_url: WebAddress | None = None
    """Open-Meteo's search for places."""
    forecast_url: WebAddress | None = None
    """Open-Meteo's forecasts."""

    def signature(self, tool: Declaration) -> Signature:
        description = "Get the current weather and the daily forecast for a place."
        return Signature(built_in_schema(_ARGS, tool), description, read_only=True)

    def credentials(self) -> Iterator[str]:
        if self.api_key:
            yield self.api_key

    def addresses(self) -> tuple[URL, URL]:
        """The addresses of the geocoding service and of the forecast service."""
        prefix, key = ("customer-", {"apikey": str(self.api_key)}) if self.api_key else ("", {})
        geocoding = self.geocoding_url or f"https://{prefix}geocoding-api.open-meteo.com/v1/search"
        forecast = self.forecast_url or f"https://{prefix}api.open-meteo.com/v1/forecast"
        return URL(str(geocoding)).update_query(key), URL(str(forecast)).update_query(key)

    @asynccontextmanager
    async def open(self, tool: Declaration) -> AsyncIterator[Runner]:
        async with open_client(tool) as client:
            yield _WeatherRunner(client, *self.addresses())


class _WeatherRunner(Runner):
    def __init__(self, client: Client, geocoding: URL, forecast: URL) -> None:
        self._client = client
        self._geocoding = geocoding
        self._forecast = forecast

    async def run(self, invocation: Invocation) -> str:
        async def search(name: str) -> list[Place]:
            url = self._geocoding.update_query(name=name, count=100)
            return (await look_up(self._client, url, Matches, invocation.max_bytes)).results

        found = await find(invocation.args["place"], search)
        url = self._forecast.update_query(
            latitude=found.place.latitude,
            longitude=found.place.longitude,
            current=",".join([SKY, *CURRENT]),
            daily=",".join([SKY, *DAILY]),
            forecast_days=invocation.args["days"],
            timezone="auto",
            **(_IMPERIAL if invocation.args["units"] == "imperial" else {}),
        )
        forecast = await look_up(self._client, url, Forecast, invocation.max_bytes)
        heading = f"Weather for {found.place.label()}. {found.caveat}".strip()
        return "\n".join([heading, *forecast.lines(), "Source: Open-Meteo.com"])
