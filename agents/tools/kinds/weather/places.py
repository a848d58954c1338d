"""Finds the one place that a name stands for, or says why there is none."""

import unicodedata
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from agents.tools.base import ToolFailed
from approvals.phrases import and_more

_OVERSHADOWS = 10
"""A place with this many times the population of any other of that name is taken to be the one meant."""
_LISTED = 6


class Place(BaseModel):
    name: str
    latitude: float
    longitude: float
    population: int = 0
    admin2: str = ""
    admin1: str = ""
    country: str = ""
    country_code: str = ""

    def label(self, *, with_district: bool = False) -> str:
        parts = (self.name, self.admin2 if with_district else "", self.admin1, self.country or self.country_code)
        return ", ".join(filter(None, parts))

    def lies_in(self, areas: Sequence[str]) -> bool:
        around = {_folded(area) for area in (self.admin2, self.admin1, self.country, self.country_code)}
        return all(_folded(area) in around for area in areas)


class Matches(BaseModel):
    results: list[Place] = []


@dataclass(frozen=True)
class Found:
    place: Place
    caveat: str
    """Why another place may have been meant, if so."""


async def find(text: str, search: Callable[[str], Awaitable[list[Place]]]) -> Found:
    """The place that the text names. Raises ToolFailed for an unknown or ambiguous place."""
    name, *areas = [part.strip() for part in text.split(",") if part.strip()] or [text]
    # The service understands one area after the name, even abbreviated. Districts and longer labels are matched here.
    places = await search(", ".join([name, *areas])) if len(areas) <= 1 else []
    if areas and not places:
        namesakes = await search(name)
        places = [place for place in namesakes if place.lies_in(areas)]
        if namesakes and not places:
            raise ToolFailed(
                f'No place "{text}" was found. Elsewhere there are: {_listed(_candidates(name, namesakes))}.'
            )
    if not places:
        raise ToolFailed(f'No place "{text}" was found. Check the spelling, or name a town nearby.')
    first, *others = candidates = _candidates(name, places)
    if others and first.population <= _OVERSHADOWS * others[0].population:
        raise ToolFailed(f'"{text}" could be several places. Ask which is meant: {_listed(candidates)}.')
    caveats = [f'This is the closest match to "{text}".'] if _folded(first.name) != _folded(name) else []
    caveats += [f"Smaller places also match: {_listed(others)}."] if others else []
    return Found(first, " ".join(caveats))


def _candidates(name: str, places: list[Place]) -> list[Place]:
    """The places with this name, largest first. The best match counts even under another name, as Rome for "Roma"."""
    named = [place for place in places if _folded(place.name) == _folded(name)]
    distinct: dict[str, Place] = {}
    for place in sorted([places[0], *named] if named else places, key=lambda place: -place.population):
        distinct.setdefault(place.label(with_district=True), place)
    return list(distinct.values())


def _listed(places: list[Place]) -> str:
    uses = Counter(place.label() for place in places)
    labels = [place.label(with_district=uses[place.label()] > 1) for place in places[:_LISTED]]
    return "; ".join([*labels, *and_more(len(places), _LISTED)])


def _folded(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFKD", text.casefold()) if letter.isalnum())
