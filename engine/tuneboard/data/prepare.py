"""From settings to the training and held-out examples, with an account of every row."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from tuneboard.config.llamafactory.templates import template_notices
from tuneboard.config.resolve import sources
from tuneboard.config.schema import Settings
from tuneboard.data.examples import Examples
from tuneboard.data.render import Renderer
from tuneboard.data.token_cache import Encode, TokenCache
from tuneboard.data.token_store import TokenStore
from tuneboard.data.tokenizer import context_length, load_config, load_tokenizer, plain_template
from tuneboard.messages import InputError, Message


@dataclass(frozen=True)
class PreparedData:
    renderer: Renderer
    train: Examples
    held_out: Examples
    #: `cutoff_len`, or the model's context if that is shorter.
    cutoff: int
    notices: list[Message]

    @property
    def stores(self) -> list[TokenStore]:
        """Each dataset once, the training ones first."""
        return list(dict.fromkeys([*self.train.stores, *self.held_out.stores]))


def cutoff_for(settings: Settings) -> int:
    return min(settings.cutoff_len, context_length(load_config(settings)) or settings.cutoff_len)


def prepare_data(settings: Settings, encode: Encode, on_row: Callable[[int], None] = lambda _: None) -> PreparedData:
    renderer = Renderer(load_tokenizer(settings), settings)
    cutoff = cutoff_for(settings)
    cache = TokenCache(renderer, encode, cutoff, on_row)
    names = (*settings.dataset, *settings.eval_dataset)
    stores = {source.name: cache.open(source) for source in sources(settings, names)}

    notices = [notice for name, store in stores.items() for notice in _account(name, store)]
    if cutoff < settings.cutoff_len and any(s.tally.rows_truncated or s.tally.rows_dropped for s in stores.values()):
        notices.append(Message("data.cutoff_is_context", cutoff=cutoff))
    if settings.template is None and renderer.tokenizer.chat_template == plain_template(renderer.tokenizer):
        notices.append(Message("data.plain_template", eos=renderer.end_token))
    notices += template_notices(settings.template, renderer.tokenizer)

    train = Examples.concatenate([stores[name] for name in settings.dataset])
    held_out = Examples.concatenate([stores[name] for name in settings.eval_dataset])
    if settings.val_size:
        train, held_out = train.split(settings.val_size, settings.seed)
    if settings.mix_strategy != "concat":  # after the split, or a repeated row could land on both sides
        weights = settings.interleave_probs or (1.0,) * len(settings.dataset)
        rows = len(train.rows())
        train = train.interleave(weights, repeat=settings.mix_strategy == "interleave_over")
        if unused := rows - len(train.rows()):
            notices.append(Message("account.mixing_leaves_out", count=unused, rows=rows))
    return PreparedData(renderer, train, held_out, cutoff, notices)


def _account(name: str, store: TokenStore) -> list[Message]:
    tally = store.tally
    if not tally.rows_read:
        raise InputError("data.no_rows", name=name)
    counts = Counter(dropped=tally.rows_dropped, truncated=tally.rows_truncated, repaired=tally.rows_repaired)
    notices = []
    for action, count in (+counts).items():
        first = next(problem for problem in store.problems() if problem.action == action)
        values = {"name": name, "count": count, "rows": tally.rows_read, "row": first.row, "reason": first.reason}
        values["file"] = first.file
        if not tally.rows_kept:
            raise InputError("account.no_rows_left", **values)
        notices.append(Message(f"account.rows_{action}", **values))
    return notices + [Message(f"data_warning.{kind}", name=name, count=n) for kind, n in tally.warnings.items()]
