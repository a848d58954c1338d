"""`approval_only: true`. The call's result is its approved arguments, for the caller to act on."""

import json
from contextlib import AbstractAsyncContextManager, nullcontext

from agents.tools.base import Declaration, Invocation, Kind, Runner


class ApprovalOnly(Kind, Runner):
    def open(self, tool: Declaration) -> AbstractAsyncContextManager[Runner]:
        return nullcontext(self)

    async def run(self, invocation: Invocation) -> str:
        return json.dumps(invocation.args, ensure_ascii=False)
