"""Valid YAML that would mean something other than what its author sees."""

from pathlib import Path

import pytest

from agents.config.yaml.document import Document
from agents.config_types.errors import ConfigError


def read(text):
    return Document(Path("signoff.yaml"), f"first: 1\n{text}\n", {}).data


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("maximum: 10.000", "maximum: 10.000 is not read as 10000. Write 10000, or 10 without"),
        ("when: args.amount >= 1.500", "when: 1.500 is not read as 1500. Write 1500, or 1.5 without"),
        ("when: 'args.amount < 5.000'", "when: 5.000 is not read as 5000"),
        ("when: args.amount in [1,000]", "when: 1,000 is not read as 1000"),
        ("enum: [007, 010]", 'enum: YAML reads 007 as the number 7. Write "007"'),
        ('when: args.city == "New\xa0York"', r"when: .* can't be seen \(U\+00A0\)"),
        ("enum: [staging, prod\u200b]", r"enum: .* can't be seen \(U\+200B\)"),
        ('url: "https://shop.test/refunds\u200e"', r"url: .* can't be seen \(U\+200E\)"),
    ],
)
def test_it_is_refused_with_its_line_and_cause(text, advice):
    with pytest.raises(ConfigError, match=f"signoff.yaml:2: {advice}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('when: args.name == "Mu\u0308ller"', 'args.name == "M\xfcller"'),
        ('when: args.version == "1.000"', 'args.version == "1.000"'),
        ('when: "args.version == \\"1.000\\""', 'args.version == "1.000"'),
        ("when: args.amount in [1,100] && args.rate < 0.100", "args.amount in [1,100] && args.rate < 0.100"),
        ('enum: ["a\\u00a0b", "007", 0]', ["a\xa0b", "007", 0]),
        ("prompt: Merci\xa0! Up to 1.000 euros.", "Merci\xa0! Up to 1.000 euros."),
        ("input: 2.500", 2.5),
        ("temperature: 1.000", 1),
        (
            'enum: ["10\xa0€", "Urgent\u202f!", "\u05d0\u05d1\u200f"]',
            ["10\xa0€", "Urgent\u202f!", "\u05d0\u05d1\u200f"],
        ),
        ("pattern: ^[^\u200b]*$", "^[^\u200b]*$"),
        ("instructions: U\u0308bersicht.md", "U\u0308bersicht.md"),
    ],
)
def test_what_is_plain_is_read_as_meant(text, value):
    assert read(text)[text.partition(":")[0]] == value
