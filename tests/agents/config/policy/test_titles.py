import pytest

from agents.config_types.errors import ConfigError
from tests.rig.setups.config import FIRST_LINE, load_shop


@pytest.mark.parametrize(
    ("title", "advice"),
    [
        ("Refund {amout}", 'Did you mean "amount"?'),
        ("Refund {args.amount}", 'no argument "args"'),
        ("Refund {amount.value}", "not an object"),
        ("Refund {amount.}", "a name is missing"),
        ("Refund {amount", "a brace"),
        ("Refund { amount }", "a brace"),
        ("Refund {preview.total}", "no `preview`"),
        ("Refund\\n{amount}", "one line"),
        ("Refund ${SHOP_TOKEN}", "holds a secret"),
        ("", "has no value"),
    ],
)
def test_a_mistaken_title_is_refused_at_its_line(tmp_path, title, advice):
    with pytest.raises(ConfigError) as refusal:
        load_shop(tmp_path, f'card: {{title: "{title}"}}')
    assert f"signoff.yaml:{FIRST_LINE}: tools.refund.card.title: " in str(refusal.value)
    assert advice in str(refusal.value)
