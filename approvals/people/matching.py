"""Gives each group a different person, for `one_from_each`. Someone who is in two groups can stand for either."""

from collections.abc import Collection, Sequence


def unfilled(candidates: Sequence[Collection[str]]) -> int:
    """How many groups are left without a person at best. `candidates` has, for each group, who could stand for it."""
    stands_for: dict[str, int] = {}

    def fill(group: int, tried: set[str]) -> bool:
        """Finds the group a person, moving them from another group if someone else can take their place there."""
        for person in candidates[group]:
            if person not in tried:
                tried.add(person)
                if person not in stands_for or fill(stands_for[person], tried):
                    stands_for[person] = group
                    return True
        return False

    return sum(not fill(group, set()) for group in range(len(candidates)))


def open_groups(candidates: Sequence[Collection[str]]) -> list[int]:
    """The positions of the groups from which one more person would leave fewer groups unfilled."""
    missing = unfilled(candidates)
    return [at for at in range(len(candidates)) if unfilled([*candidates[:at], *candidates[at + 1 :]]) < missing]
