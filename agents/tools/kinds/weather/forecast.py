"""What we ask of Open-Meteo's forecast, and how its answer reads."""

from collections.abc import Iterator, Mapping
from datetime import date

from pydantic import BaseModel

CURRENT = {
    "temperature_2m": "temperature",
    "apparent_temperature": "feels like",
    "relative_humidity_2m": "humidity",
    "wind_speed_10m": "wind",
}
DAILY = {
    "temperature_2m_min": "low",
    "temperature_2m_max": "high",
    "precipitation_sum": "precipitation",
    "precipitation_probability_max": "chance of precipitation",
    "wind_speed_10m_max": "wind up to",
}
SKY = "weather_code"

_WMO_CODES = {
    0: "clear",
    1: "mostly clear",
    2: "partly cloudy",
    3: "overcast",
    45: "fog",
    48: "freezing fog",
    51: "light drizzle",
    53: "drizzle",
    55: "dense drizzle",
    56: "light freezing drizzle",
    57: "dense freezing drizzle",
    61: "light rain",
    63: "rain",
    65: "heavy rain",
    66: "light freezing rain",
    67: "heavy freezing rain",
    71: "light snow",
    73: "snow",
    75: "heavy snow",
    77: "snow grains",
    80: "light showers",
    81: "showers",
    82: "violent showers",
    85: "light snow showers",
    86: "heavy snow showers",
    95: "thunderstorm",
    96: "thunderstorm with light hail",
    99: "thunderstorm with heavy hail",
}


class Forecast(BaseModel):
    timezone: str
    current: dict[str, float | str | None]
    current_units: dict[str, str]
    daily: dict[str, list[float | date | None]]
    daily_units: dict[str, str]

    def lines(self) -> Iterator[str]:
        now = _reading(self.current, CURRENT, self.current_units)
        yield f"Now ({self.current.get('time')}, {self.timezone}): {now}"
        for values in zip(*self.daily.values(), strict=False):
            day = dict(zip(self.daily, values, strict=True))
            if isinstance(when := day.get("time"), date):
                yield f"{when:%a %Y-%m-%d}: {_reading(day, DAILY, self.daily_units)}"


def _reading(values: Mapping[str, object], labels: Mapping[str, str], units: Mapping[str, str]) -> str:
    numbers = {name: value for name, value in values.items() if isinstance(value, float)}
    sky = [_WMO_CODES.get(int(numbers[SKY]), f"WMO code {numbers[SKY]:g}")] if SKY in numbers else []
    measures = [f"{label} {numbers[name]:g} {units.get(name, '')}" for name, label in labels.items() if name in numbers]
    return ", ".join(sky + measures) or "no data"
