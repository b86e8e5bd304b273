"""The rows that every side trains on, in one plain shape: system, prompt, response, and for pairs, rejected."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

NAMES = ("instruction", "system", "dpo", "full", "long")
_WORDS = (  # noqa: SIM905
    "the a of to and in is it that for with as on was are this by from at or an be not have they one all we can "
    "water time people day house school city music garden river letter market window story number question"
).split()
_SYSTEM_TOKENS, _LONG_TOKENS = 400, 4096


@dataclass(frozen=True)
class Workload:
    name: str
    rows: list[dict[str, str]]
    step_rows: int
    cutoff: int = 2048

    @property
    def method(self):
        return "full" if self.name == "full" else "lora"

    @property
    def stage(self):
        return "dpo" if self.name == "dpo" else "sft"


def build(name, options, tokenizer):
    chance = random.Random(options.skip)

    def words(low, high):
        return " ".join(chance.choices(_WORDS, k=chance.randint(low, high)))

    def cut(text, tokens):
        return tokenizer.decode(tokenizer(text)["input_ids"][:tokens])

    def chosen(rows, count):
        return rows[options.skip : options.skip + count]

    if name == "system":
        system = cut(words(600, 600), _SYSTEM_TOKENS)
        rows = [{"system": system, "prompt": words(8, 20), "response": words(4, 12)} for _ in range(options.rows)]
        return Workload(name, rows, options.step_rows)
    if name == "long":
        rows = [
            {"prompt": words(20, 20), "response": cut(words(5000, 5000), _LONG_TOKENS - 64)}
            for _ in range(max(1, options.rows // 32))
        ]
        return Workload(name, rows, 1, _LONG_TOKENS)
    if name == "dpo":  # two sequences a row, and a pass of the reference, so a quarter of the rows
        made = [{"prompt": words(20, 300), "response": words(40, 300), "rejected": words(40, 300)} for _ in range(999)]
        rows = _pairs(options.pairs, tokenizer) if options.pairs else made
        return Workload(name, chosen(rows, options.rows // 4), max(1, options.step_rows // 4))
    made = [{"prompt": words(8, 40), "response": words(10, 350)} for _ in range(999)]
    return Workload(name, chosen(_alpaca(options.data) if options.data else made, options.rows), options.step_rows)


def _alpaca(path: Path):
    return [
        {"prompt": "\n".join(filter(None, [row["instruction"], row.get("input")])), "response": row["output"]}
        for row in json.loads(path.read_bytes())
    ]


def _pairs(path: Path, tokenizer):
    """Those of one turn that no side would truncate, since each does that in its own way."""
    rows = [
        {
            "prompt": row["conversations"][0]["value"],
            "response": row["chosen"]["value"],
            "rejected": row["rejected"]["value"],
        }
        for row in json.loads(path.read_bytes())
        if len(row["conversations"]) == 1
    ]
    return [row for row in rows if len(tokenizer(" ".join(row.values()))["input_ids"]) < 1900]


def messages(row, answer="response"):
    system = [{"role": "system", "content": row["system"]}] if "system" in row else []
    return [*system, {"role": "user", "content": row["prompt"]}, {"role": "assistant", "content": row[answer]}]
