"""What the entry of any kind of tool can say about how its calls are checked, shown and run."""

import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, StrictBool, ValidationInfo, field_validator, model_validator

from agents.config.schema.people import ChannelOrDm, People, not_empty
from agents.config.schema.rules.examples import Example
from agents.config.schema.rules.rule import RuleEntry
from agents.config_types.section import FilledSection, Name, Section, require_value
from agents.config_types.values import Duration, Text, one_line
from agents.tools.results.masking import MaskPath

_MAX_TITLE = 150


class ReasonEntry(FilledSection):
    pattern: Text
    """A regular expression that the reason must contain a match of, such as a ticket's number."""

    @field_validator("pattern")
    @classmethod
    def _is_a_pattern(cls, pattern: str) -> str:
        try:
            matches_nothing = re.fullmatch(pattern, "")
        except (re.error, OverflowError) as error:
            raise ValueError(f"is not a regular expression: {error}.") from None
        if matches_nothing:
            raise ValueError("matches empty text. For any words, write `reason: true`.")
        return pattern


class TotalEntry(FilledSection):
    sum: Text | None = None
    """The argument to add up. Without one, calls are counted."""
    per: tuple[Text, ...] = ()
    """Only calls that agree in these arguments count together."""
    within: Duration = timedelta(hours=24)
    """How far back to look."""


class PreviewEntry(FilledSection):
    tool: Name
    """The read-only tool. Its name alone can stand for this whole section."""
    args: dict[str, Any] | None = None
    """Each of the preview's arguments: "{our_argument}" or a constant. Without it, they are taken by name."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, value: object) -> object:
        return {"tool": value} if isinstance(value, str) else value


class CardEntry(FilledSection):
    title: Text
    """What the call does, in one line. `{argument}` and `{preview.field}` are filled in."""

    @field_validator("title")
    @classmethod
    def _is_one_line(cls, title: str) -> str:
        return one_line(title, _MAX_TITLE)


class BatchEntry(Section):
    stop_on_failure: StrictBool = False
    """Once a call has failed or left no result, the later ones do not run."""


class Guarded(Section):
    """The part of a tool's entry that does not depend on how the tool runs."""

    read_only: StrictBool = False
    """Runs without asking unless a rule says otherwise, and is safe to repeat."""
    idempotent: StrictBool = False
    """The service acts once per idempotency key, so a call that left no result may be sent again unasked."""
    trusted_result: tuple[str, ...] | StrictBool = False
    """`true` if no outsider can write any of its result, or else the paths of such fields, as `pick` writes them."""
    private_result: StrictBool = False
    """Once the model has been shown its result, `conversation.private` is true."""
    rules: tuple[RuleEntry, ...] = ()
    """The first that matches decides."""
    totals: dict[Name, TotalEntry] = {}
    """Read in conditions as `totals.NAME`, with the call itself included."""
    requesters: People | None = None
    """Who may request it. Without it: anyone who may use the bot."""
    channels: Annotated[tuple[ChannelOrDm, ...], AfterValidator(not_empty)] | None = None
    """Where it may be requested; `dm` stands for direct messages. Without it: anywhere."""
    reason: ReasonEntry | StrictBool = False
    """`true`, or a `pattern`: no call runs until its requester has said why, in their own words."""
    examples: tuple[Example, ...] = ()
    """Run by `signoff policy test`."""
    mask: tuple[MaskPath, ...] = ()
    """Fields that are removed from its results and errors before anyone sees them, as dotted paths."""
    card: CardEntry | None = None
    """How its cards look."""
    preview: PreviewEntry | None = None
    """A read-only tool whose result appears on the card."""
    recheck: StrictBool = False
    """Run the preview again before the action, and ask again if its result has changed."""
    lock: tuple[Text, ...] | None = None
    """Calls that agree in these arguments run one at a time, whichever tools with a `lock` they are of."""
    batch: BatchEntry | None = None
    """With `true` or a section, the calls that are proposed in one step share a card, and run in order."""

    _no_blanks = field_validator(
        "rules", "totals", "requesters", "channels", "examples", "mask", "card", "preview", mode="before"
    )(require_value)

    @field_validator("trusted_result", mode="plain", json_schema_input_type=list[str] | bool)
    @classmethod
    def _all_or_some_fields(cls, trusted: object) -> tuple[str, ...] | bool:
        if isinstance(trusted, bool):
            return trusted
        if isinstance(trusted, list) and all(isinstance(path, str) and all(path.split(".")) for path in trusted):
            return tuple(trusted)
        raise ValueError("expected `true`, `false` or a list of fields, such as `[id, sender.address]`.")

    @property
    def dry_run(self) -> bool:
        """Whether its preview is a run of its own call that is rolled back."""
        return False

    @field_validator("batch", mode="before")
    @classmethod
    def _switched_on(cls, batch: object) -> object:
        if not isinstance(batch, bool | dict):
            raise ValueError("expected `true`, `false` or `{stop_on_failure: true}`.")
        return {} if batch is True else None if batch is False else batch

    @field_validator("lock", mode="before")
    @classmethod
    def _names_arguments(cls, lock: object) -> object:
        if not isinstance(lock, list):
            raise ValueError("expected a list of arguments, such as `[service]`. With `[]`, all its calls take turns.")
        return lock

    @field_validator("reason", mode="plain", json_schema_input_type=ReasonEntry | bool)
    @classmethod
    def _any_words_or_a_pattern(cls, reason: object) -> ReasonEntry | bool:
        if not isinstance(reason, bool | dict):
            raise ValueError('expected `true`, or a pattern like {pattern: "CHG-[0-9]+"}.')
        return reason if isinstance(reason, bool) else ReasonEntry.model_validate(reason)

    @field_validator("recheck")
    @classmethod
    def _has_something_to_recheck(cls, recheck: bool, info: ValidationInfo) -> bool:
        if recheck and "preview" in info.data and info.data["preview"] is None:
            raise ValueError("needs a `preview` to run again. A `dry_run` is always run again, without this key.")
        return recheck
