"""Asks for the quotes that the Train tab shows: this machine's, and those of other GPUs side by side."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace

from tuneboard.config.cards import COMMON, find_card
from tuneboard.config.schema import Settings
from tuneboard.jobs.preflight import Preflights
from tuneboard.messages import InputError, Message
from tuneboard.runs.quote import DEVICE_BUSY, Quote
from tuneboard_webui.components.preflight import ShownCheck, with_local_folder
from tuneboard_webui.components.view import FOLLOW_SECONDS, SOON_SECONDS, Call


@dataclass
class CardRow:
    quote: Quote
    price_field: str
    #: What the run costs at the typed price, with the remedy if it needs one. Empty without a price.
    cost: list[float]
    price_error: Message | None


@dataclass
class ShownQuotes:
    here: Quote | None = None
    is_calibrating: bool = False
    cards: list[CardRow] = field(default_factory=list)
    awaits_cards: bool = False
    cards_error: Message | None = None
    #: What is wrong with the name in the field for another card.
    name_error: Message | None = None


def shown_quotes(
    preflights: Preflights, call: Call, settings: Settings, check: ShownCheck, with_cards: bool
) -> ShownQuotes:
    """Return the quotes so far. One request is made at a time, and none before the pre-flight has all its answers."""
    report = check.findings.report
    if not report or not report.quote or check.findings.is_sample:
        return ShownQuotes()
    settings, waiting = with_local_folder(settings), check.is_waiting
    shown = ShownQuotes(report.quote, report.quote.wants_calibration, awaits_cards=with_cards)
    if with_cards and not waiting:
        found = preflights.quotes(call.page_id, settings, COMMON)
        shown.cards_error, waiting, quotes = found.error, found.busy, found.quotes
        other, shown.name_error = _other_card(call)
        if other and not waiting:
            found = preflights.quotes(call.page_id, settings, [other])
            waiting, quotes = found.busy, quotes + found.quotes
        shown.cards, shown.awaits_cards = [_row(call, quote) for quote in quotes], waiting
    if shown.is_calibrating and not waiting:
        found = preflights.quotes(call.page_id, settings)
        shown.here = next(iter(found.quotes), replace(report.quote, notes=[found.error] if found.error else []))
        shown.is_calibrating = waiting = found.busy
        if found.error == DEVICE_BUSY:
            call.draw_again(4 * FOLLOW_SECONDS)
    if waiting:
        call.draw_again(4 * SOON_SECONDS)
    return shown


def _other_card(call: Call) -> tuple[str | None, Message | None]:
    """Return the name of the card that the user has added to the table, or what is wrong with it."""
    typed = call.value("other_gpu").strip()
    try:
        name = find_card(typed).name if typed else None
    except InputError as error:
        return None, error.message
    return None if name in COMMON else name, None


def _row(call: Call, quote: Quote) -> CardRow:
    price_field = "price_" + "".join(filter(str.isalnum, quote.device))
    typed, price = call.value(price_field).strip(), math.nan
    with suppress(ValueError):
        price = float(typed.strip("$€£¥₩₽ "))
    if not 0 <= price < math.inf:
        return CardRow(quote, price_field, [], Message("quote.bad_price") if typed else None)
    runnable = quote if quote.fits else quote.remedied
    return CardRow(quote, price_field, runnable.cost(price) if runnable else [], None)
