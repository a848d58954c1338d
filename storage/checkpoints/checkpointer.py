"""The checkpointer that every graph runs with. It wraps the database's saver, and adds three things.

Each save checks the conversation's claim. Only what is needed to carry on is kept: the latest checkpoint of the root
graph, and of each subgraph in the step under way. The root graph's messages are stored apart.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_id,
)
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from storage.checkpoints import messages
from storage.checkpoints.sqlite import SqliteSaver
from storage.checkpoints.steps import GraphId, Saver, Step, TaskWrites
from storage.checkpoints.tables import delete_superseded
from storage.database import Database, Transaction
from storage.jobs.claims import Claim
from storage.jobs.crashes import note_step_stored

# A trusted graph may keep objects of its own classes in its state, for the length of one step.
_TRUSTING = JsonPlusSerializer(allowed_msgpack_modules=True)


class Checkpointer(BaseCheckpointSaver[int]):
    """Serves one conversation for as long as the claim lasts."""

    def __init__(self, database: Database, claim: Claim, *, under: str = "") -> None:
        """`under` is for a graph that runs by itself within a step of the conversation's, and ends with that step."""
        super().__init__(serde=_TRUSTING if under else messages.SERIALIZER)
        self._database = database
        self._claim = claim
        self._under = under
        self.deferring = False
        """While set, nothing is stored until `save`, and steps that have been superseded by then never are."""
        self._steps: list[Step] = []
        self._writes: list[TaskWrites] = []
        self._batches: messages.Batches | None = None
        self._saving = asyncio.Lock()
        self._peeked: list[CheckpointTuple | None] = []

    async def peek(self) -> dict[str, Any]:
        """The conversation's state, with the messages of calls that have ended in an unfinished step.

        A graph that is run next starts from this same read.
        """
        latest = await self.aget_tuple({"configurable": {}})
        self._peeked = [latest]
        if latest is None:
            return {}
        state, pending = latest.checkpoint["channel_values"], latest.pending_writes or []
        ended = [each for _, channel, written in pending if channel == "messages" for each in written]
        return state | {"messages": [*state.get("messages", []), *ended]}

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        graph, wanted = self._graph(config), get_checkpoint_id(config)
        if self._peeked and not wanted and not graph.namespace:
            return self._peeked.pop()
        await self.save()
        if self._claim.is_blank:
            self._batches = []
            return None
        async with self._database.statements() as tx:
            found = await self._saver(tx).latest(graph)
            if found is None and not graph.namespace:
                self._batches = []
            if found is None or wanted not in (None, found.checkpoint["id"]):
                return None
            if not graph.namespace:
                self._batches = await messages.read(tx, graph.conversation)
                if self._batches:
                    found.checkpoint["channel_values"]["messages"] = list(chain.from_iterable(self._batches))
        parent = found.parent_config and self._config(graph, get_checkpoint_id(found.parent_config))
        own = self._config(graph, found.checkpoint["id"])
        return CheckpointTuple(own, found.checkpoint, found.metadata, parent, found.pending_writes)

    async def aput(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, _: ChannelVersions
    ) -> RunnableConfig:
        graph = self._graph(config)

        def outlives(other: GraphId) -> bool:
            return bool(graph.namespace) and other != graph

        self._writes = [each for each in self._writes if outlives(each.graph) or each.checkpoint == checkpoint["id"]]
        self._steps = [each for each in self._steps if outlives(each.graph)]
        self._steps.append(Step(graph, get_checkpoint_id(config), checkpoint, metadata))
        if not self.deferring:
            await self.save()
        return self._config(graph, checkpoint["id"])

    async def aput_writes(
        self, config: RunnableConfig, values: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        checkpoint = config["configurable"]["checkpoint_id"]
        self._writes.append(TaskWrites(self._graph(config), checkpoint, task_id, task_path, list(values)))
        if not self.deferring:
            await self.save()

    async def save_from_now_on(self) -> None:
        self.deferring = False
        await self.save()

    async def save(self) -> None:
        """Everything put so far is stored when this returns."""
        async with self._saving:
            steps, writes = list(self._steps), list(self._writes)
            if not (steps or writes):
                return
            # If the commit's fate is never learnt, the next save must write every batch again.
            batches, self._batches = self._batches, None
            async with self._database.transaction() as tx:
                await self._claim.check(tx)
                saver = self._saver(tx)
                for step in steps:
                    graph = step.graph
                    await delete_superseded(tx, graph.conversation, graph.namespace, step.checkpoint["id"])
                    await saver.put(step if graph.namespace else _without_messages(step))
                    if not graph.namespace:
                        latest = step.checkpoint["channel_values"].get("messages") or []
                        batches = await messages.replace(tx, graph.conversation, batches, latest)
                for each in writes:
                    await saver.put_writes(each)
            # Only now, so that a failure leaves them for the next caller. More may have come meanwhile.
            self._batches = batches
            self._steps = [each for each in self._steps if each not in steps]
            self._writes = [each for each in self._writes if each not in writes]
            if any(not step.graph.namespace for step in steps):
                await note_step_stored()

    def _saver(self, tx: Transaction) -> Saver:
        if self._database.is_sqlite:
            return SqliteSaver(tx, self.serde)
        from storage.checkpoints.postgresql import PostgresSaver  # only here, since it loads the driver

        return PostgresSaver(tx, self.serde)

    def _graph(self, config: RunnableConfig) -> GraphId:
        return GraphId(self._claim.conversation, self._under + config["configurable"].get("checkpoint_ns", ""))

    def _config(self, graph: GraphId, checkpoint: str | None) -> RunnableConfig:
        return replace(graph, namespace=graph.namespace.removeprefix(self._under)).config(checkpoint)


def _without_messages(step: Step) -> Step:
    checkpoint, values = step.checkpoint.copy(), step.checkpoint["channel_values"]
    checkpoint["channel_values"] = values | {"messages": []} if "messages" in values else values
    return replace(step, checkpoint=checkpoint)


async def look_at(database: Database, conversation: str) -> dict[str, Any]:
    """A conversation's state, whoever is working on it. Reading needs no claim, and this one could not write."""
    return await Checkpointer(database, Claim(conversation, fence=-1)).peek()
