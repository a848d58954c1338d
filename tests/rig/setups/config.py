"""A small `signoff.yaml` to which a test adds the lines that it is about."""

from textwrap import dedent, indent

from agents.config.loader import load_config

ENVIRON = {"SHOP_URL": "http://127.0.0.1:9", "SHOP_TOKEN": "shop-token-123"}
SHOP = """\
groups:
  finance: [U0FIN00001, U0FIN00002]
  support: ["@support"]
tools:
  lookup_order:
    description: Look up an order.
    read_only: true
    args:
      order_id: {type: string}
      detail: {type: string, enum: [short, full], default: short}
    http: {method: GET, url: "${SHOP_URL}/orders/{order_id}"}
  refund:
    description: Refund an order.
    args:
      order_id: {type: string}
      amount: {type: number, exclusiveMinimum: 0}
      reason: {type: string, default: ""}
    http: {method: POST, url: "${SHOP_URL}/refunds", headers: {Authorization: "Bearer ${SHOP_TOKEN}"}}
"""
AGENTS = "agents: {assistant: {tools: [lookup_order, refund]}}"
FIRST_LINE = SHOP.count("\n") + 1
"""Where the test's own lines start."""


def load_shop(folder, refund="", rest=AGENTS, *, shop=SHOP, **environ):
    """Loads the shop with more keys for its tool `refund`, followed by the `rest` of the file."""
    path = folder / "signoff.yaml"
    more = indent(dedent(refund).strip() + "\n", "    ") if refund else ""
    path.write_text(f"{shop}{more}{dedent(rest).strip()}\n")
    return load_config(path, ENVIRON | environ)
