"""Proves that a rule can never decide a call. Where there is no proof, the rule is taken to be reachable."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from approvals.rules.lint.syntax import Apply, Constant, Node

ALWAYS = Constant(True)

_NEVER = Constant(False)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_MAX_STEPS = 20_000
_EXACT = 2**53  # beyond this, CEL rounds an integer when it compares it with a double

_Value = Fraction | str | None
"""None stands for every value that is neither a number nor one of the strings in question."""


@dataclass(frozen=True)
class _Test:
    """A comparison of something with constants."""

    subject: Node
    operator: str
    constants: frozenset[Fraction | str]

    def on(self, value: _Value) -> bool | None:
        """Whether the comparison holds for this value. None if evaluating it would fail."""
        if self.operator not in _ORDERS:
            return (value in self.constants) != (self.operator == "!=")
        bound = Fraction(next(iter(self.constants)))
        return bool(_ORDERS[self.operator](value, bound)) if isinstance(value, Fraction) else None


def shadows(earlier: Node, later: Node) -> bool:
    """Whether `earlier` is never false when `later` is true. If it fails instead, that ends the search too."""
    return _Proof().shadows(earlier, later)


def never_holds(condition: Node) -> bool:
    proof = _Proof()
    return all(proof.contradict(list(_parts("&&", option))) for option in _parts("||", condition))


def _parts(joiner: str, node: Node) -> Iterator[Node]:
    if isinstance(node, Apply) and node.operator == joiner:
        for operand in node.operands:
            yield from _parts(joiner, operand)
    else:
        yield node


class _Proof:
    """One search for a proof. Its work can grow exponentially, so after `_MAX_STEPS` it proves nothing more."""

    def __init__(self) -> None:
        self._steps = 0

    def shadows(self, earlier: Node, later: Node) -> bool:
        options = (list(_parts("&&", option)) for option in _parts("||", later))
        return earlier == later or all(self._follows(earlier, facts) for facts in options)

    def contradict(self, facts: list[Node]) -> bool:
        tests = {test.subject: test for test in map(_test, facts) if test}
        return _NEVER in facts or any(self._possible(test, facts) == [] for test in tests.values())

    def _follows(self, claim: Node, facts: list[Node]) -> bool:
        if claim == ALWAYS or claim in facts:
            return True
        if not self._can_afford(len(facts)):
            return False
        match claim:
            case Apply("&&", operands):
                return all(self._follows(operand, facts) for operand in operands)
            case Apply("||", operands) if any(self._follows(operand, facts) for operand in operands):
                return True
        if any(self.shadows(claim, fact) for fact in facts if isinstance(fact, Apply) and fact.operator == "||"):
            return True
        if (test := _test(claim)) is None or (values := self._possible(test, facts)) is None:
            return False
        return all(test.on(value) is not False for value in values)

    def _possible(self, test: _Test, facts: list[Node]) -> list[_Value] | None:
        """A sample of each kind of value that the facts leave open for the test's subject. None if it is too costly."""
        known = [fact for fact in map(_test, facts) if fact and fact.subject == test.subject]
        samples = _samples(constant for each in (test, *known) for constant in each.constants)
        if not self._can_afford(len(facts) + len(samples) * (len(known) + 1)):
            return None
        return [value for value in samples if all(fact.on(value) for fact in known)]

    def _can_afford(self, steps: int) -> bool:
        self._steps += steps
        return self._steps <= _MAX_STEPS


def _samples(constants: Iterable[Fraction | str]) -> list[_Value]:
    """Tests change their answer only at a constant, so those and one value in each gap stand for all values."""
    named = set(constants)
    numbers = sorted(constant for constant in named if isinstance(constant, Fraction))
    edges = [numbers[0] - 1, *numbers, numbers[-1] + 1] if numbers else []
    return [None, *named, *((low + high) / 2 for low, high in pairwise(edges))]


def _test(node: Node) -> _Test | None:
    match node:
        case Apply("in", (subject, Apply("list", items))):
            return _against(subject, "in", items)
        case Apply(sign, (subject, Constant() as constant)) if sign in _MIRRORED:
            return _against(subject, sign, [constant])
        case Apply(sign, (Constant() as constant, subject)) if sign in _MIRRORED:
            return _against(subject, _MIRRORED[sign], [constant])
    return None


def _against(subject: Node, sign: str, nodes: Iterable[Node]) -> _Test | None:
    constants: list[Fraction | str] = []
    for node in nodes:
        match node:
            case Constant(str(text)) if sign not in _ORDERS:
                constants.append(text)
            case Constant(int(number) | float(number)) if not isinstance(number, bool) and abs(number) < _EXACT:
                constants.append(Fraction(number))
            case _:
                return None
    return _Test(subject, sign, frozenset(constants))
