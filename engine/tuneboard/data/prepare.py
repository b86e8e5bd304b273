"""Turns the settings into training and held-out examples, with notices that account for every row."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, product
from pathlib import Path
from typing import Any

from tuneboard.compat.templates import template_notices
from tuneboard.config.datasets import Source
from tuneboard.config.large_data import sample_rows, saved_folder
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.resolve import scored_sources, sources
from tuneboard.config.schema import Settings
from tuneboard.config.sections.data import DataSection
from tuneboard.data.examples import Examples
from tuneboard.data.readers import has_more_rows
from tuneboard.data.records import read_options
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.rendering.serving_check import check_served_as_trained
from tuneboard.data.rendering.tokenizer import context_length, load_config, load_tokenizer, plain_template
from tuneboard.data.saved_tokens import DatasetTokens, load_tokens, save_tokens
from tuneboard.data.token_cache import Encode, TokenCache, cached_stores, keep_for_good
from tuneboard.data.token_store import TokenStore
from tuneboard.messages import InputError, Message
from tuneboard.runs.preflight_report import ColumnUse

_LISTED_FILES = 6
_MAX_CACHE_TRIALS = 1000
_TEMPLATE_PROBLEMS = ("unusable.template_refused", "unusable.part_left_out")
_SourceKey = tuple[str, tuple[Path, ...], bool]


@dataclass(frozen=True)
class PreparedData:
    renderer: Renderer
    train: Examples
    #: The rows that are validated and scored: `set_aside`, less those that `evaluation.trained_rows` leaves out.
    held_out: Examples
    #: `cutoff_len`, or the model's context if that is shorter.
    cutoff: int
    notices: list[Message]
    #: Every row that the settings keep from training.
    set_aside: Examples
    #: Whether `max_samples` cut a dataset that is read only for scoring.
    held_out_is_cut: bool
    #: What became of each dataset's columns.
    columns: Sequence[ColumnUse] = ()
    #: Whether the tokens are those that an earlier release stored, which today's rules might not give.
    is_from_earlier_rules: bool = False
    #: If `train` is only the start of a stream, how many rows were read for it.
    sampled_rows: int | None = None

    def fingerprint(self) -> str:
        """Return what a checkpoint stores, so that its run resumes only on the same tokens."""
        return self.train.fingerprint() + self.set_aside.fingerprint()

    @property
    def stores(self) -> list[TokenStore]:
        """Return each dataset's store once, those for training first."""
        return list(dict.fromkeys([*self.train.stores, *self.held_out.stores]))


def cutoff_for(settings: Settings) -> int:
    """Return `cutoff_len`, or the model's context length if that is shorter."""
    context = context_length(load_config(ModelSpec.from_settings(settings)))
    return min(settings.cutoff_len, context or settings.cutoff_len)


def prepare_data(
    settings: Settings,
    encode: Encode,
    on_row: Callable[[int], None] = lambda _: None,
    began_with: str = "",
    load: Callable[[ModelSpec, bool], Any] = load_tokenizer,
    saves: bool = False,
) -> PreparedData:
    """Tokenize the datasets, or take them from the cache, and choose the training and held-out rows.

    `encode` is the objective's. `on_row` is called with the number of rows read so far. For a run that began under
    earlier rules, `began_with` is its data's fingerprint, and those tokens are used if the cache still has them.
    `load` is for a caller that keeps the tokenizer between calls. `saves` lets a run write `tokenized_path`.

    Of streamed datasets, only the first rows are prepared. `data.stream` reads them all while the run trains.
    """
    tokenizer = load(ModelSpec.from_settings(settings), settings.data_version > 1)
    renderer = Renderer(tokenizer, settings)
    cutoff = cutoff_for(settings)
    cache = TokenCache(renderer, encode, cutoff, on_row)
    folder = saved_folder(settings)
    tokens = load_tokens(folder, cache) if folder else _tokenize(settings, cache, began_with)
    stores = {store: name for name, store in (*tokens.training, *tokens.scored)}
    notices = list(tokens.notices)

    if not began_with:  # A run that has begun goes on.
        for store, name in stores.items():
            _refuse_if_mostly_inexpressible(name, store)
    notices += [notice for store, name in stores.items() for notice in _row_notices(name, store)]
    # A folder's held-out files usually have the columns of its training files.
    accounts = [(name, store.column_account) for store, name in stores.items()]
    columns = list(dict.fromkeys(use for name, account in accounts for use in account.uses(name, settings)))
    unread = {str(warning): warning for name, account in accounts for warning in account.warnings(name)}
    notices += [] if settings.has_own_reward else unread.values()
    loses_text = any(store.tally.rows_truncated or store.tally.rows_dropped for store in stores)
    if cutoff < settings.cutoff_len and loses_text:
        notices.append(Message("data.cutoff_is_context", cutoff=cutoff))
    if settings.template is None and renderer.template.given == plain_template(renderer.tokenizer):
        notices.append(Message("data.plain_template", eos=renderer.end_token))
    notices += template_notices(settings.template, renderer.tokenizer)

    training_stores = [store for _, store in tokens.training]
    settings = settings.model_copy(update=tokens.fixed_settings)
    train, held_out = choose_rows(training_stores, settings)
    if settings.val_size and not len(held_out):
        notices.append(Message("account.one_prompt"))
    rows = sum(store.tally.rows_kept for store in training_stores)
    if settings.mix_strategy != "concat" and not tokens.is_sample:
        rows -= len(held_out.rows())
        unused = rows - len(train.rows())
        if unused:
            notices.append(Message("account.mixing_leaves_out", count=unused, rows=rows))
    held_out = held_out.followed_by(Examples.concatenate([store for _, store in tokens.scored]))
    notices += [Message("account.held_out_is_cut", name=name, count=settings.max_samples) for name in tokens.cut]

    if settings.is_streamed and training_stores:
        train = _as_streamed(train, held_out, cutoff if tokens.is_sample else 0, settings)
    if settings.tokenized_path and not folder:
        if saves:
            save_tokens(tokens, cache)
        notices.append(Message("tokenized.saved" if saves else "tokenized.will_save", path=settings.tokenized_path))
    return PreparedData(
        renderer,
        train,
        held_out,
        cutoff,
        notices,
        set_aside=held_out,
        held_out_is_cut=bool(tokens.cut),
        columns=columns,
        is_from_earlier_rules=tokens.is_from_earlier_rules,
        sampled_rows=sum(store.tally.rows_read for store in training_stores) if tokens.is_sample else None,
    )


def _tokenize(settings: Settings, cache: TokenCache, began_with: str) -> DatasetTokens:
    """Return the tokens of the datasets that the settings name, from the cache if it has them."""
    training = sources(settings, settings.dataset)
    notices = [_held_out_files_notice(source, settings) for source in training if source.held_out]
    for source in training:
        if source.unlisted:
            notices.append(Message("account.files_unlisted", name=source.name, files=_listed(source, source.unlisted)))
        if source.written_by:
            notices.append(Message("data.model_written", name=source.name, teacher=source.written_by))
        if source.of_other_kind:
            key = "documents.others_unread" if source.is_documents else "documents.beside_data"
            notices.append(Message(key, name=source.name, files=_listed(source, source.of_other_kind)))
    scored = scored_sources(settings, training)
    stored = _stored_tokens(training, scored, settings, began_with) if began_with else {}
    if stored:
        notices.append(Message("account.stored_tokens"))
    else:
        check_served_as_trained(cache.renderer)
    stores = {_key(source): stored.get(_key(source)) or cache.open(source) for source in (*training, *scored)}
    return DatasetTokens(
        training=[(source.name, stores[_key(source)]) for source in training],
        scored=[(source.name, stores[_key(source)]) for source in scored],
        notices=notices,
        cut=[source.name for source in scored if _is_cut(source, stores[_key(source)], settings)],
        is_from_earlier_rules=bool(stored),
        is_sample=any(_goes_on(source, stores[_key(source)], settings) for source in training),
    )


def _as_streamed(train: Examples, held_out: Examples, longest_sequence: int, settings: Settings) -> Examples:
    """Return the examples of a stream's sample that the stream will train, marked with how long later ones can be."""
    if len(held_out):
        train = train.without(held_out.held_out_prompts())
    if not len(train):
        raise InputError("stream.nothing_to_train", names=", ".join(settings.dataset))
    return replace(train, longest_unread=longest_sequence * len(train.group(0)))


def choose_rows(stores: Sequence[TokenStore], settings: Settings) -> tuple[Examples, Examples]:
    """Return the examples of the training datasets that are trained, and those that `val_size` holds out."""
    train, held_out = Examples.concatenate(stores), Examples.concatenate([])
    if settings.val_size:
        rules = {"by_prompt": settings.data_version > 1, "by_passage": settings.data_version > 2}
        train, held_out = train.split(settings.val_size, settings.seed, **rules)
    if settings.mix_strategy != "concat":  # after the split, or a repeated row could land on both sides
        weights = settings.interleave_probs or (1.0,) * len(settings.dataset)
        if settings.mix_strategy == "interleave_once":
            return train.interleave_once(weights), held_out
        train = train.interleave(weights, repeat=settings.mix_strategy == "interleave_over")
    return train, held_out


def find_training_stores(
    candidates: Sequence[Sequence[TokenStore]], settings: Settings, fingerprint: str
) -> Sequence[TokenStore] | None:
    """Return one of the candidates for each dataset, such that together they give the run with this fingerprint."""
    for choice in islice(product(*candidates), _MAX_CACHE_TRIALS):
        with suppress(InputError, OSError):  # The entry is of other data, or is being removed.
            if fingerprint.startswith(choose_rows(choice, settings)[0].fingerprint()):
                return choice
    return None


def _stored_tokens(
    training: list[Source], scored: list[Source], settings: Settings, fingerprint: str
) -> dict[_SourceKey, TokenStore]:
    """Return the cache's entries that a run with this fingerprint read, or none if its training tokens are gone."""
    entries = [(entry.record(0).file, entry) for entry in cached_stores()]

    def candidates(source: Source) -> list[TokenStore]:
        names = {source.hub_name, *map(source.file_name, source.files)}
        return [entry for file, entry in entries if file in names] or [entry for _, entry in entries]

    training_stores = find_training_stores(list(map(candidates, training)), settings, fingerprint)
    if not training_stores:
        return {}
    found = dict(zip(map(_key, training), training_stores, strict=True))
    held_out = choose_rows(training_stores, settings)[1]
    for choice in islice(product(*map(candidates, scored)), _MAX_CACHE_TRIALS):
        if fingerprint.endswith(held_out.followed_by(Examples.concatenate(choice)).fingerprint()):
            found = dict(zip(map(_key, scored), choice, strict=True)) | found
            break
    for entry in found.values():
        keep_for_good(entry)
    return found


def _key(source: Source) -> _SourceKey:
    return source.name, source.files, source.is_streamed


def _refuse_if_mostly_inexpressible(name: str, store: TokenStore) -> None:
    """Refuse a dataset if the template cannot express most of its rows, since the rest would teach something else."""
    rows = store.tally.rows_read
    if 2 * store.tally.rows_dropped <= rows:
        return
    lost = [problem for problem in store.problems() if problem.reason.key in _TEMPLATE_PROBLEMS]
    if 2 * len(lost) > rows:
        first = {"file": lost[0].file, "row": lost[0].row, "reason": lost[0].explanation()}
        raise InputError("template.loses_most_rows", name=name, count=len(lost), rows=rows, **first)


def _held_out_files_notice(source: Source, settings: DataSection) -> Message:
    """Name the files of a training folder that are not trained, or refuse a folder that has no others."""
    listed = _listed(source, source.held_out)
    if source.files == source.held_out:
        raise InputError("dataset.only_held_out", name=source.name, files=listed)
    if settings.eval_dataset:
        return Message("account.files_not_trained", name=source.name, files=listed)
    return Message("account.files_held_out", name=source.name, files=listed)


def _listed(source: Source, paths: Sequence[Path]) -> str:
    names = [source.file_name(path) for path in paths]
    return ", ".join(names[:_LISTED_FILES]) + (", …" if len(names) > _LISTED_FILES else "")


def _is_cut(source: Source, store: TokenStore, settings: Settings) -> bool:
    """Say whether `max_samples` left out some of the dataset's rows."""
    rows = store.tally.rows_read
    return rows == settings.max_samples and has_more_rows(source, read_options(settings), rows)


def _goes_on(source: Source, store: TokenStore, settings: Settings) -> bool:
    """Say whether a streamed dataset may have more rows to train than its sample."""
    return source.is_streamed and store.tally.rows_read == sample_rows(settings) != settings.max_samples


def _row_notices(name: str, store: TokenStore) -> list[Message]:
    """Say how many rows were dropped, truncated or repaired, and refuse a dataset of which no row is left."""
    tally = store.tally
    if not tally.rows_read:
        raise InputError("data.no_rows", name=name)
    counts = {"dropped": tally.rows_dropped, "truncated": tally.rows_truncated, "repaired": tally.rows_repaired}
    notices = [Message.from_json(notice) for notice in tally.notices]
    for action, count in counts.items():
        if not count:
            continue
        first = next(problem for problem in store.problems() if problem.action == action)
        values = {"name": name, "count": count, "rows": tally.rows_read}
        example = {"file": first.file, "row": first.row, "reason": first.explanation()}
        if not tally.rows_kept:
            raise InputError("account.no_rows_left", **values, **example)
        notices.append(Message(f"account.rows_{action}", **values, **example))
    # An earlier release kept a row of which the template left a part out, and counted it under `lost_PART`.
    counted = [("lost_part" if kind.startswith("lost_") else kind, count) for kind, count in tally.warnings.items()]
    warnings = [Message(f"data_warning.{kind}", name=name, count=count) for kind, count in counted]
    return notices + warnings
