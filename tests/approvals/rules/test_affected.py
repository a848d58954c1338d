import pytest

from approvals.rules.affected import affected_by
from approvals.rules.tool_policy import ToolPolicy
from tests.rig.slack.drawing import approval


def digest(tool, args, **policy):
    types = {name: {"type": "string" if isinstance(value, str) else "integer"} for name, value in args.items()}
    request = approval(args, types, required=args, tool=tool)
    return affected_by(request.call, ToolPolicy(**policy), request.parameters).digest


@pytest.mark.parametrize(
    ("one", "other", "compete"),
    [
        (("refund", {"order_id": "8", "why": "late"}), ("cancel", {"order_id": 8}), True),
        (("scale", {"service": "API ", "replicas": 2}), ("restart", {"service": "api"}), True),
        (("refund", {"order_id": "8"}), ("refund", {"order_id": "9"}), False),
        (("delete_user", {"id": "8"}), ("close_ticket", {"id": "8"}), False),
        (("mail", {"to": "a", "body": "x"}), ("mail", {"to": "a", "body": "y"}), False),
        (("mail", {"to": "a", "body": "x"}), ("mail", {"to": "a", "body": "x"}), True),
    ],
)
def test_calls_compete_if_their_arguments_name_one_thing(one, other, compete):
    assert (digest(*one) == digest(*other)) is compete


@pytest.mark.parametrize("policy", [{"lock": ("app",)}, {"preview": "status", "previewed": {"name": "app"}}])
def test_a_lock_or_a_preview_says_which_argument_names_it(policy):
    first, second, third = (
        digest("deploy", {"app": app, "build_id": build}, **policy) for app, build in ["a1", "a2", "b1"]
    )
    assert first == second != third
