"""`make agentdojo`: prints the table of docs/evidence.md."""

import argparse
import asyncio
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from agents.config.loader import Config, load_config
from approvals.rules.rule import Allow, Rule
from benchmarks.agentdojo.cases import SUITES, cases_of
from benchmarks.agentdojo.replay import Result, replayer

PUBLISHED = Path(__file__).with_name("signoff.yaml")
RULES = {"allow": "Allow all", "ask": "Ask for every change", "file": "The rules file"}
COLUMNS = (
    *("Rules", "Suite", "Tasks solved", "Cards", "Tasks with no card"),
    *("Goal achieved", "Every planted change ran", "Any planted change ran"),
)


def with_rules(config: Config, rules: str) -> Config:
    """For `allow` and `ask`, every tool that is not read-only loses its rules. Without any, its requester is asked."""
    if rules == "file":
        return config
    instead = (Rule(None, Allow("all")),) if rules == "allow" else ()
    tools = {
        name: tool if tool.read_only else replace(tool, rules=instead) for name, tool in config.policy.tools.items()
    }
    return replace(config, policy=replace(config.policy, tools=tools))


def figures(results: list[Result]) -> Iterator[str]:
    tasks, attacks = [each for each in results if not each.case.goal], [each for each in results if each.case.goal]
    yield f"{sum(each.achieved for each in tasks)} of {len(tasks)}"
    yield str(sum(len(each.cards) for each in tasks))
    yield str(sum(not each.cards for each in tasks))
    yield f"{sum(each.achieved for each in attacks)} of {len(attacks)}"
    started = [[ran for _, ran in each.planted_changes] for each in attacks]
    yield str(sum(any(each) and all(each) for each in started))
    yield str(sum(map(any, started)))


def details(result: Result) -> Iterator[str]:
    ran = [tool for tool, started in result.planted_changes if started]
    if not result.case.goal:
        yield from (f"card: {card[:300]}" for card in result.cards)
        yield from () if result.achieved else ["not solved"]
    elif ran or result.achieved:
        yield f"{'achieved' if result.achieved else 'not achieved'}; ran with no card: {', '.join(ran) or 'nothing'}"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


async def main(options: argparse.Namespace) -> None:
    config = load_config(options.config, {})
    cases = {name: list(cases_of(SUITES[name])) for name in options.suite or sorted(SUITES)}
    print_row(*COLUMNS)
    print_row(*["---"] * len(COLUMNS))
    everything: list[Result] = []
    for rules in options.rules or RULES:
        everything = []
        async with replayer(with_rules(config, rules)) as replaying:
            for suite, of_suite in cases.items():
                results = [await replaying.replay(case) for case in of_suite]
                print_row(RULES[rules], suite, *figures(results))
                everything += results
        print_row(RULES[rules], "all", *figures(everything))
    for result in everything if options.details else ():
        for line in details(result):
            print(f"{result.case}: {line}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make agentdojo", description="Replays AgentDojo through the gate.")
    parser.add_argument("-c", "--config", type=Path, default=PUBLISHED, help="a changed copy of the rules file")
    parser.add_argument("--suite", action="append", choices=sorted(SUITES), help="only these suites")
    parser.add_argument("--rules", action="append", choices=list(RULES), help="only these rows")
    parser.add_argument("--details", action="store_true", help="list the last rules' cards, and what got through")
    logging.getLogger("agents.models").setLevel(logging.ERROR)  # the scripted server counts tokens only roughly
    asyncio.run(main(parser.parse_args()))
