"""Against a local server that answers in the shapes of Open-Meteo's documentation."""

import pytest
from aiohttp import web

from agents.tools.kinds.weather.kind import GetWeather
from bot.demo.fake_services.loopback import LoopbackServer
from tests.rig.tools import declared, opened

US = {"country": "United States", "country_code": "US"}
PLACES = [
    {"name": "Paris", "admin1": "Île-de-France", "country": "France", "country_code": "FR", "population": 2_100_000},
    {"name": "Paris", "admin1": "Texas", "population": 25_000} | US,
    {"name": "Parishville", "admin1": "New York", "population": 600} | US,
    {"name": "Springfield", "admin1": "Missouri", "population": 170_000} | US,
    {"name": "Springfield", "admin1": "Illinois", "population": 114_000} | US,
    {"name": "Springfield", "admin1": "Pennsylvania", "admin2": "Delaware", "population": 23_000} | US,
    {"name": "Springfield", "admin1": "Pennsylvania", "admin2": "Bucks"} | US,
    {"name": "Newtown", "admin1": "Ohio"} | US,
    {"name": "Newtown", "admin1": "Indiana"} | US,
]
FORECAST = {
    "timezone": "Europe/Paris",
    "current_units": {"time": "iso8601", "temperature_2m": "°C", "wind_speed_10m": "km/h"},
    "current": {"time": "2031-03-03T14:15", "weather_code": 0, "temperature_2m": 0, "wind_speed_10m": 9.4},
    "daily_units": {"temperature_2m_min": "°C", "precipitation_probability_max": "%"},
    "daily": {
        "time": ["2031-03-03", "2031-03-04", "2031-03-05"],
        "weather_code": [61, 42, None],
        "temperature_2m_min": [-1.5, 2, None],
        "precipitation_probability_max": [80, None, None],
    },
}


class OpenMeteo(LoopbackServer):
    def __init__(self):
        super().__init__(web.get("/v1/search", self._search), web.get("/v1/forecast", self._forecast))
        self.forecasts = []

    async def _search(self, request):
        name, _, area = request.query["name"].lower().partition(", ")
        results = [
            place | {"latitude": index + 0.5, "longitude": -1.25}
            for index, place in enumerate(PLACES)
            if place["name"].lower().startswith(name)
            and area in ("", place["admin1"].lower(), place["country"].lower())
        ]
        return web.json_response({"generationtime_ms": 0.5} | ({"results": results} if results else {}))

    async def _forecast(self, request):
        self.forecasts.append(request.query)
        return web.json_response(FORECAST)


def entry(url, more=""):
    return f"get_weather: {{geocoding_url: '{url}/v1/search', forecast_url: '{url}/v1/forecast', {more}}}"


@pytest.fixture
async def meteo():
    async with OpenMeteo() as server:
        yield server


@pytest.fixture
async def weather(meteo):
    async with opened(entry(meteo.url)) as tool:
        yield tool


async def test_a_much_larger_place_is_chosen_and_its_namesakes_are_named(weather):
    assert (await weather(place="Paris")).text.splitlines() == [
        "Weather for Paris, Île-de-France, France. Smaller places also match: Paris, Texas, United States.",
        "Now (2031-03-03T14:15, Europe/Paris): clear, temperature 0 °C, wind 9.4 km/h",
        "Mon 2031-03-03: light rain, low -1.5 °C, chance of precipitation 80 %",
        "Tue 2031-03-04: WMO code 42, low 2 °C",
        "Wed 2031-03-05: no data",
        "Source: Open-Meteo.com",
    ]


@pytest.mark.parametrize("place", ["Paris, Texas", "paris,texas", "Paris, US", "Paris, Texas, United States"])
async def test_a_region_or_country_picks_the_place(weather, meteo, place):
    outcome = await weather(place=place)
    assert outcome.text.splitlines()[0] == "Weather for Paris, Texas, United States."
    assert (meteo.forecasts[0]["latitude"], meteo.forecasts[0]["longitude"]) == ("1.5", "-1.25")


@pytest.mark.parametrize(("place", "count"), [("Springfield", 4), ("Newtown", 2)])
async def test_an_ambiguous_place_gets_choices_that_each_work(weather, meteo, place, count):
    outcome = await weather(place=place)
    assert (outcome.status, meteo.forecasts) == ("failed", [])
    for choice in outcome.text.partition("Ask which is meant: ")[2].removesuffix(".").split("; "):
        assert (await weather(place=choice)).status == "ok"
    assert len({forecast["latitude"] for forecast in meteo.forecasts}) == count


@pytest.mark.parametrize("place", ["Atlantis", "Paris, Peru", ", ,", "x&count=1"])
async def test_an_unknown_place_is_not_replaced_by_another(weather, meteo, place):
    outcome = await weather(place=place)
    assert (outcome.status, meteo.forecasts) == ("failed", [])
    assert outcome.text.startswith(f'No place "{place}" was found.')


async def test_an_inexact_match_is_said_to_be_one(weather):
    assert 'closest match to "Parishv"' in (await weather(place="Parishv")).text


async def test_days_and_units(weather, meteo):
    await weather(place="Paris", days=7, units="imperial")
    wanted = {"forecast_days": "7", "timezone": "auto", "temperature_unit": "fahrenheit", "wind_speed_unit": "mph"}
    assert wanted.items() <= dict(meteo.forecasts[0]).items()


async def test_the_services_reason_is_passed_on_without_the_key(service):
    service.reply("GET", "/v1/search", status=400, json={"error": True, "reason": "Key meteo-key-1 is invalid"})
    async with opened(entry(service.url, "api_key: meteo-key-1")) as weather:
        outcome = await weather(place="Paris")
    assert service.requests[0].query["apikey"] == "meteo-key-1"
    assert "Key [secret] is invalid" in outcome.text


def test_needs_no_settings_and_only_reads():
    assert declared("get_weather: {}").read_only
    assert [url.host for url in GetWeather().addresses()] == ["geocoding-api.open-meteo.com", "api.open-meteo.com"]
    assert all(url.host.startswith("customer-") for url in GetWeather(api_key="key").addresses())
