"""Reads what the bot has said in a thread, besides cards."""

import re
from collections import Counter

from benchmarks.chaos.verdict.evidence import Thread
from benchmarks.chaos.workload.people.cards import is_card
from bot.demo.fake_slack import Message, Workspace
from bot.demo.fake_slack.messages.text import readable

OVER_LIMIT = "over a limit"
_OUTCOME_NOTICE = re.compile(r"<@\w+>: your request ")
_RESULTS = {"` is done.": "done", "` failed.": "failed", "call(s)": OVER_LIMIT}


def read_thread(workspace: Workspace, root: Message) -> Thread:
    replies = [each for each in workspace.replies(root.channel, root.ts) if not is_card(each)]
    notices = Counter(each.text for each in replies if _OUTCOME_NOTICE.match(each.text))
    texts = [readable(each).strip() for each in replies if each.text not in notices]
    texts += [text for text, count in notices.items() if count > 1]  # which the judge takes for a doubled answer
    return Thread(
        answers=[text for text in texts if text and "needs your decision" not in text],
        status=workspace.status(root.channel, root.ts),
        streaming=any(each.streaming for each in replies),
    )


def command_results(workspace: Workspace, root: Message) -> list[str]:
    """The status that each answer to a command gives, or else its words."""
    answers = read_thread(workspace, root).answers
    return [next((status for words, status in _RESULTS.items() if words in each), each) for each in answers]
