"""Chooses the model and the tasks, and prints the table."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from textwrap import shorten

from agents.config_types.errors import ConfigError
from agents.secrets import Secrets, in_url, named_like_a_secret
from benchmarks.evaluation import trial
from benchmarks.evaluation.tasks import TASKS
from bot.demo.run import borrowed_settings
from bot.settings import Settings
from bot.telemetry import logs

_NO_MODEL = """\
No model is named. Set both LLM_BASE_URL and LLM_MODEL, with LLM_PROVIDER and a key where that server needs them.
There is no default address, even for OpenAI. To check the harness alone: make eval ARGS=--scripted"""
_SCRIPTED = "the demo's script, which is no AI. This checks the harness, and is no score"
_ROW = "{:<12}{:<19}{}"


async def evaluate(arguments: Sequence[str], environment: Mapping[str, str]) -> int:
    """The exit code: 0 if every task passed, 1 if any failed, 2 if they could not be run."""
    options = _parser().parse_args(arguments)
    tasks = [task for task in TASKS if options.example in (None, task.example)]
    environment, passed = {} if options.scripted else environment, 0
    try:
        print(f"Model: {_SCRIPTED if options.scripted else _named_model(environment)}.\n")
        print(_ROW.format("Example", "Task", "Result"), flush=True)
        for task in tasks:
            verdict = await trial.run(task, environment, options.timeout)
            passed += not verdict.faults
            print(_row(verdict), flush=True)
    except ConfigError as error:
        print(error, file=sys.stderr)
        return 2
    print(f"\n{passed} of {len(tasks)} passed.")
    return 0 if passed == len(tasks) else 1


def configure_logs(environment: Mapping[str, str]) -> None:
    secrets = [environment.get(name, "") for name in Settings.model_variables() if named_like_a_secret(name)]
    secrets += in_url(environment.get("LLM_BASE_URL", ""))
    logs.configure("ERROR", "text", Secrets(filter(None, secrets)))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="make eval", description="Put the examples' tasks to a model.")
    parser.add_argument("--example", choices=sorted({task.example for task in TASKS}), help="only this one's tasks")
    parser.add_argument("--timeout", type=float, default=600, metavar="SECONDS", help="for each task (default: 600)")
    parser.add_argument("--scripted", action="store_true", help="check the harness with the demo's script")
    return parser


def _named_model(environment: Mapping[str, str]) -> str:
    """A key that happens to be in the environment is no reason to spend it."""
    if not all(environment.get(name, "").strip() for name in ("LLM_BASE_URL", "LLM_MODEL")):
        raise ConfigError(_NO_MODEL)
    return str(borrowed_settings(environment).llm_model)


def _row(verdict: trial.Verdict) -> str:
    row = _ROW.format(verdict.task.example, verdict.task.name, "FAIL" if verdict.faults else "pass")
    said = [f"(last message, not scored: {shorten(verdict.last_words, 160)})"] if verdict.last_words else []
    return "\n    ".join([row, *verdict.faults, *said]) if verdict.faults else row
