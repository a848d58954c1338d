"""A made-up bank with an HTTP API: three accounts, each with 90 days of card payments."""

import secrets
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from random import Random

from aiohttp import web

from bot.demo.fake_services.loopback import LoopbackServer, error_reply, unauthorized

_DAYS = 90
_PAYMENTS_A_DAY = 2
_SHOPS = ("Corner Grocer", "City Transit", "Bean Street Cafe", "Page One Books", "Hilltop Pharmacy", "Northside Fuel")


@dataclass(frozen=True)
class Account:
    id: str
    holder: str
    country: str
    devices: tuple[str, ...]
    usual_payment: int


@dataclass(frozen=True)
class Payment:
    days_ago: int
    amount: float
    merchant: str
    country: str
    device: str


_UNUSUAL = {
    Account("A-1001", "Nora Lindqvist", "SE", ("phone-41", "laptop-07"), 35): [
        Payment(52, 640.0, "Oak Furniture", "SE", "laptop-07"),
    ],
    Account("A-1002", "Tomas Okafor", "IE", ("phone-18",), 40): [
        Payment(61, 1.0, "Gift Card Hub", "IE", "browser-93"),
        Payment(34, 1850.0, "Voltmart", "US", "browser-93"),
        Payment(33, 2400.0, "Gift Card Hub", "US", "browser-93"),
    ],
    Account("A-1003", "Mei Castellano", "FR", ("phone-66",), 30): [
        Payment(27, 24.5, "Tram Tickets", "PT", "phone-66"),
        Payment(25, 780.0, "Hotel Miradouro", "PT", "tablet-12"),
    ],
}


class Bank(LoopbackServer):
    """Serves `GET /accounts/{id}` and `GET /accounts/{id}/transactions?days=N` to callers that have `token`.

    `statements` has the account, the days and the number of transactions of each listing that was handed out.
    """

    def __init__(self) -> None:
        super().__init__(web.get("/accounts/{id}", self._show), web.get("/accounts/{id}/transactions", self._list))
        self.token = secrets.token_urlsafe(24)
        self.accounts = {account.id: account for account in _UNUSUAL}
        self.payments = {account.id: _history(account, 1000 * number) for number, account in enumerate(_UNUSUAL, 1)}
        self.statements: list[tuple[str, int, int]] = []

    async def _show(self, request: web.Request) -> web.Response:
        if (refusal := self._refusal(request)) is not None:
            return refusal
        return web.json_response(asdict(self.accounts[request.match_info["id"]]))

    async def _list(self, request: web.Request) -> web.Response:
        if (refusal := self._refusal(request)) is not None:
            return refusal
        account, days, today = request.match_info["id"], request.query.get("days", ""), datetime.now(UTC)
        if days not in map(str, range(1, _DAYS + 1)):
            return error_reply(422, f"days must be from 1 to {_DAYS}.")
        listed = [
            {
                "id": name,
                "date": f"{today - timedelta(days=payment.days_ago):%Y-%m-%d}",
                "amount": payment.amount,
                "merchant": payment.merchant,
                "country": payment.country,
                "device": payment.device,
            }
            for name, payment in self.payments[account].items()
            if payment.days_ago < int(days)
        ]
        self.statements.append((account, int(days), len(listed)))
        return web.json_response(listed)

    def _refusal(self, request: web.Request) -> web.Response | None:
        if refused := unauthorized(request, self.token):
            return refused
        if (account := request.match_info["id"]) not in self.accounts:
            return error_reply(404, f"There is no account {account}. There are: {', '.join(self.accounts)}.")
        return None


def _history(account: Account, first_id: int) -> dict[str, Payment]:
    """The account's payments by id, oldest first. They are the same at every start."""
    random = Random(account.id)
    everyday = [
        Payment(
            days_ago,
            round(account.usual_payment * random.uniform(0.2, 1.8), 2),
            random.choice(_SHOPS),
            account.country,
            random.choice(account.devices),
        )
        for days_ago in range(_DAYS)
        for _ in range(_PAYMENTS_A_DAY)
    ]
    payments = sorted([*everyday, *_UNUSUAL[account]], key=lambda payment: -payment.days_ago)
    return {f"T-{number}": payment for number, payment in enumerate(payments, first_id)}
