"""Lays out named values within a message's limit on characters."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from bot.display.values import Row, Value, clip
from bot.slack.blocks import MAX_TEXT_LENGTH, Block, paragraph, plain_text, preformatted, rich_text, section, span

MAX_NAME_LENGTH = 100
_MAX_ROWS = 50
_LEAST_SHOWN = 60
_CUT = "… cut here"


@dataclass(frozen=True)
class Listing:
    rows: list[Row]
    title: str = ""
    left_out: int = 0
    quoted: bool = False
    """Whether the list is drawn as a quote, so that a tool's output can't be taken for more arguments."""

    @classmethod
    def fitted(cls, rows: list[Row], max_chars: int, title: str = "", *, max_rows: int = _MAX_ROWS) -> "Listing":
        """As much as fits in `max_chars`. The longest values are cut first, and old values before new ones."""
        max_chars -= len(title) + 40
        kept = []
        for row in rows[:max_rows]:
            least = _cost(_cut(row, _LEAST_SHOWN, _LEAST_SHOWN))
            if least > max_chars:
                break
            kept.append(row)
            max_chars -= least
        now, max_chars = _share([row.value for row in kept], max_chars)
        before, _ = _share([row.before for row in kept if row.before], max_chars)
        return cls([_cut(row, now, before) for row in kept], title, len(rows) - len(kept))

    @property
    def cut(self) -> bool:
        values = (value for row in self.rows for _, value in row.sides)
        long_name = any(len(row.name) > MAX_NAME_LENGTH for row in self.rows)
        return bool(self.left_out) or long_name or any(value.cut for value in values)

    def rich(self) -> list[Block]:
        """The list as rich text. Names are bold and values are code, so no value can pass for a name or other text."""
        parts = [paragraph(span(self.title, "italic"))] if self.title else []
        parts += [part for row in self.rows for part in _rich(row)]
        if self.left_out:
            parts.append(paragraph(span(self._more, "italic")))
        parts = _joined(parts)
        return [rich_text(*(map(_behind_a_bar, parts) if self.quoted else parts))] if parts else []

    def plain(self) -> list[Block]:
        """The list as unstyled text, in which each further line of a value is marked by a bar."""
        lines = [self.title, *map(_plain, self.rows), self._more if self.left_out else ""]
        texts: list[str] = []
        for line in filter(None, lines):
            if texts and len(texts[-1]) + len(line) < MAX_TEXT_LENGTH:
                texts[-1] += f"\n{line}"
            else:
                texts.append(line[:MAX_TEXT_LENGTH])
                texts += [
                    f"│ {line[at : at + MAX_TEXT_LENGTH - 2]}"
                    for at in range(MAX_TEXT_LENGTH, len(line), MAX_TEXT_LENGTH - 2)
                ]
        return [section(plain_text(text)) for text in texts]

    @property
    def _more(self) -> str:
        return f"{_CUT}: {self.left_out:,} more not shown"


def _cut(row: Row, now: int, before: int) -> Row:
    return replace(row, value=row.value.within(now), before=row.before and row.before.within(before))


def _cost(row: Row) -> int:
    return sum(min(len(row.name), MAX_NAME_LENGTH) + len(value.text) + len(value.note) + 32 for _, value in row.sides)


def _share(values: list[Value], max_chars: int) -> tuple[int, int]:
    """The length to cut values to, so that together they grow by no more than `max_chars`, and what is then left."""
    wanted = sorted(max(0, len(value.text) - _LEAST_SHOWN) for value in values)
    for served, extra in enumerate(wanted):
        if extra > (even := max_chars // (len(wanted) - served)):
            return _LEAST_SHOWN + even, 0
        max_chars -= extra
    return _LEAST_SHOWN + max(wanted, default=0), max_chars


def _rich(row: Row) -> Iterator[Block]:
    name = [span(clip(row.name, MAX_NAME_LENGTH), "bold"), span(": ")] if row.name else []
    if name and row.value.short and (not row.before or row.before.short):
        before = [*_inline(row.before, "strike"), span(" → ")] if row.before else []
        yield paragraph(*name, *before, *_inline(row.value))
        return
    for when, value in row.sides:
        note = "; ".join(filter(None, [when, value.note]))
        if heading := name + ([span(f"({note})", "italic")] if note else []):
            yield paragraph(*heading)
        if value.text:
            yield preformatted(value.text)
        if value.cut:
            yield paragraph(span(_CUT, "italic"))


def _inline(value: Value, *styles: str) -> list[Block]:
    code = [span(value.text, "code", *styles)] if value.text else []
    note = f" ({value.note})" if value.note else ""
    remark = note + (f" {_CUT}" if value.cut else "")
    return code + ([span(remark if code else remark.lstrip(), "italic")] if remark else [])


def _joined(parts: list[Block]) -> list[Block]:
    """Joins consecutive paragraphs into one with line breaks, which is how Slack's own clients write them."""
    joined: list[Block] = []
    for part in parts:
        if joined and joined[-1]["type"] == part["type"] == "rich_text_section":
            joined[-1]["elements"] += [span("\n"), *part["elements"]]
        else:
            joined.append(part)
    return joined


def _behind_a_bar(part: Block) -> Block:
    return part | ({"type": "rich_text_quote"} if part["type"] == "rich_text_section" else {"border": 1})


def _plain(row: Row) -> str:
    name = clip(row.name, MAX_NAME_LENGTH)
    lines = []
    for when, value in row.sides:
        note = "; ".join(filter(None, [when, value.note]))
        heading = f"{name} ({note}):" if note else f"{name}:"
        if name and value.short:
            lines.append(f"{heading} {value.text}")
        else:
            lines += [heading] * bool(name) + [f"│ {line}" for line in value.text.split("\n")]
        lines += [_CUT] * value.cut
    return "\n".join(lines)
