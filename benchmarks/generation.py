"""The generation engine against padded `generate` and llama.cpp's server. See docs/performance.md.

Every side gets the same token ids and decodes greedily, so in fp32 they all write the same answers.
"""

import argparse
import json
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import product
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tuneboard
from tuneboard.config.inference_options import Sampling
from tuneboard.config.sections.execution import ExecutionSection
from tuneboard.generation.engine import Engine, Request
from tuneboard.model import hardware

TOPICS = ["rivers", "coffee", "chess", "the Moon", "bicycles", "honey", "libraries", "volcanoes"]
QUESTIONS = [
    "Name one fact about {}.",
    "Write a title for an article about {}.",
    "Explain {} to a child.",
    "Write one sentence about {}.",
    "Write a haiku about {}.",
    "Answer yes or no: do people like {}?",
    "Why might someone want to learn about {}?",
    "Ask me a question about {}.",
]
SYSTEM_TOKENS, CLIENTS = 400, 8


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--requests", type=int, default=64)
    parser.add_argument("--batch_sizes", type=int, nargs="+", default=[8, 16, 32, 64], help="of padded generate")
    parser.add_argument("--slots", type=int, default=CLIENTS, help="how many requests llama.cpp runs at once")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--compute_type", choices=hardware.DTYPES, default="fp32")
    parser.add_argument("--gguf", type=Path, help="the model for llama.cpp; without it, an f32 file is exported")
    options = parser.parse_args()

    device, dtype = hardware.pick_device(ExecutionSection()), hardware.DTYPES[options.compute_type]
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=dtype).to(device).eval()
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    engine = Engine(model, dtype, device, [tokenizer.eos_token_id])
    with llama_server(options) if shutil.which("llama-server") else nullcontext() as url:
        for name in options.workloads:
            prompts, limit = WORKLOADS[name](tokenizer, options.requests)
            if name == "clients":
                sides = {
                    f"{server}, {count} at once": partial(ask_as_clients, ask, count)
                    for server, ask in servers(engine, url).items()
                    for count in (1, CLIENTS)
                }
            else:
                sides = {"Tuneboard": partial(complete, engine)}
                if url:
                    sides["llama.cpp"] = partial(ask_as_clients, partial(ask_llama, url), options.slots)
                sides |= {f"generate, batch {n}": partial(padded, model, tokenizer, n) for n in options.batch_sizes}
            compare(name, sides, prompts, limit, options.rounds, partial(forget, url, options.slots))


def chats(tokenizer, count, questions, system):
    pairs = list(product(TOPICS, questions))
    texts = [question.format(topic) for topic, question in pairs]
    texts = [texts[n % len(texts)] + " Please." * (n // len(texts)) for n in range(count)]
    turns = [[{"role": "system", "content": system}, {"role": "user", "content": text}] for text in texts]
    return [tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"] for chat in turns]


def mixed(tokenizer, count):
    """The system prompt is short, so that this measures batching and not the sharing of a prefix."""
    return chats(tokenizer, count, QUESTIONS, "Be helpful."), 128


def system(tokenizer, count):
    rules = [f"Rule {n + 1}: when asked about {TOPICS[n % 8]}, answer in a few plain words." for n in range(60)]
    text = tokenizer.decode(tokenizer(" ".join(rules))["input_ids"][:SYSTEM_TOKENS])
    return chats(tokenizer, count, QUESTIONS, text), 12


def clients(tokenizer, _):
    return chats(tokenizer, 2 * CLIENTS, QUESTIONS[2::4], "Be helpful."), 24


WORKLOADS = {"mixed": mixed, "system": system, "clients": clients}


def compare(name, sides, prompts, limit, rounds, forget_prefixes):
    """Let the sides take turns, and print each one's speed beside the first side's in the same round."""
    seconds, answers = {side: [] for side in sides}, {}
    for _ in range(rounds):
        for side, run in sides.items():
            run([prompts[0][:8]], 2)  # warms up
            forget_prefixes()
            start = time.perf_counter()
            answers[side] = run(prompts, limit)
            seconds[side].append(time.perf_counter() - start)
            print(f"{name}, {side}: {seconds[side][-1]:.1f} s", file=sys.stderr, flush=True)
    first = next(iter(sides))
    lengths = sorted(map(len, answers[first]))
    print(f"\n{name}: {len(prompts)} requests, {sum(map(len, prompts))} prompt tokens, answers of {lengths} tokens\n")
    print("| Side | Seconds | Answer tokens per second | Time over the first's | Same answers |\n|---|---|---|---|---|")
    for side, times in seconds.items():
        rate = sum(map(len, answers[side])) / statistics.median(times)
        ratio = statistics.median(own / base for base, own in zip(seconds[first], times, strict=True))
        same = sum(own == base for own, base in zip(answers[side], answers[first], strict=True))
        print(f"| {side} | {', '.join(f'{t:.1f}' for t in times)} | {rate:.0f} | {ratio:.2f} | {same} |", flush=True)


def padded(model, tokenizer, batch_size, prompts, limit):
    """Batch prompts of similar length, which is the most that a caller can know beforehand."""
    order, answers, end = sorted(range(len(prompts)), key=lambda n: len(prompts[n])), {}, tokenizer.eos_token_id
    for start in range(0, len(order), batch_size):
        batch = order[start : start + batch_size]
        inputs = tokenizer.pad({"input_ids": [prompts[n] for n in batch]}, padding_side="left", return_tensors="pt")
        output = model.generate(**inputs.to(model.device), max_new_tokens=limit, do_sample=False, eos_token_id=end)
        for index, ids in zip(batch, output[:, inputs["input_ids"].shape[1] :].tolist(), strict=True):
            answers[index] = ids[: ids.index(end) + 1] if end in ids else ids
    return [answers[index] for index in range(len(prompts))]


def complete(engine, prompts, limit):
    return [each.ids for each in engine.complete([Request(ids, Sampling(max_new_tokens=limit)) for ids in prompts])]


def ask_as_clients(ask, count, prompts, limit):
    """Each client sends its next request as soon as it has the answer to its last."""
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(lambda ids: ask(ids, limit), prompts))


def servers(engine, url):
    def ask_engine(ids, limit):
        return engine.submit(Request(ids, Sampling(max_new_tokens=limit))).result().ids

    return {"Tuneboard": ask_engine} | ({"llama.cpp": partial(ask_llama, url)} if url else {})


def ask_llama(url, ids, limit):
    return post(f"{url}/completion", prompt=ids, n_predict=limit, temperature=0, return_tokens=True)["tokens"]


def forget(url, slots):
    """Empty llama.cpp's caches, as the engine's is between two calls."""
    for slot in range(slots) if url else ():
        post(f"{url}/slots/{slot}?action=erase")


def post(url, **body):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return json.load(response)


@contextmanager
def llama_server(options):
    with tempfile.TemporaryDirectory() as scratch:
        gguf = options.gguf
        if not gguf:
            kind = {"export_format": "gguf", "gguf_type": "f32", "export_dir": Path(scratch, "export")}
            gguf = next(tuneboard.export(model_name_or_path=options.model, **kind).glob("*.gguf"))
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        slots = options.slots
        flags = {"model": gguf, "host": "127.0.0.1", "port": port, "threads": torch.get_num_threads()}
        flags |= {"parallel": slots, "ctx-size": 512 * slots, "cache-ram": 0, "slot-save-path": scratch}
        command = ["llama-server", *(str(part) for key, value in flags.items() for part in (f"--{key}", value))]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            url = f"http://127.0.0.1:{port}"
            while not is_ready(url):
                assert process.poll() is None, f"This did not start: {' '.join(command)}"
                time.sleep(0.2)
            yield url
        finally:
            process.kill()
            process.wait()


def is_ready(url):
    try:
        return urllib.request.urlopen(f"{url}/health").status == 200
    except OSError:
        return False


if __name__ == "__main__":
    main()
