"""Scripted roles for the software team: the demo's, with a test's own replies for the steps that it names."""

import json
from collections import defaultdict, deque

from bot.demo.fake_model.script_api import play
from bot.demo.fake_slack.messages.text import readable
from bot.demo.scripts.team import project, script
from tests.rig.fakes.model import calls, together

BRIEF = script.BRIEF
REQUIREMENTS = {
    "title": "Thermo",
    "summary": "Converts.",
    "in_scope": ["C and F"],
    "personas": ["Cooks"],
    "success_measures": ["It is right"],
}
WORKING_CODE = {
    "src/thermo/convert.py": project.CONVERT,
    "tests/test_convert.py": project.TEST_CONVERT,
}


def hands_in(**result):
    return calls("hand_in", **result)


def writes(files):
    return together(*(calls("write_file", file_path=path, content=content) for path, content in files.items()))


def step_of(request):
    return request.last_user.split()[2] if request.last_user.startswith("# Step:") else None


class Roles:
    def __init__(self, model):
        self._model = model
        self._replies = defaultdict(deque)
        model.script = self._reply

    def will(self, **replies):
        for step, each in replies.items():
            self._replies[step].extend(each)

    def skip_to_the_stories(self):
        """With no questions, and no quarrel about the design."""
        self.will(clarify=[hands_in(requirements=REQUIREMENTS)], review_design=[hands_in(approved=True, plan=["Go"])])

    def requests(self, step):
        return [request for request in self._model.requests if step_of(request) == step]

    def _reply(self, request):
        own = self._replies[step_of(request)]
        return own.popleft() if own else play(script.answer, request)


class Runner:
    """A program for `sandbox.command` that confines nothing, and that a test can install and break."""

    def __init__(self, path):
        self.path = path
        self.settings = json.dumps({"command": [str(path), "{workspace}"]})

    def install(self, crashing_on="no job has this"):
        """It fails for each job whose arguments hold these words."""
        crash = f"grep -qe '{crashing_on}' checks/job.json && echo The engine went away >&2 && exit 1"
        self.path.write_text(f'#!/bin/sh\ncd "$1"; shift\n{crash}\nexec "$@"\n')
        self.path.chmod(0o755)


def status_messages(thread):
    return [
        readable(each) for each in thread.messages if (each.metadata or {}).get("event_type") == "signoff_team_status"
    ]
