"""Memory and disk of a stream as it goes through a large file. See docs/large-data.md."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import psutil
from data_scaling import write_rows

sys.path.insert(0, str(Path(__file__).parents[1]))


def main() -> None:
    from tests.support import tiny
    from tuneboard.compat.settings import to_settings
    from tuneboard.config.resolve import resolve, sources
    from tuneboard.data.prepare import prepare_data
    from tuneboard.data.prompts import HeldOutPrompts
    from tuneboard.data.stream import Cursor, Position, Stream
    from tuneboard.data.token_cache import TokenCache
    from tuneboard.objectives import objective_for

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=60_000)
    parser.add_argument("--buffer_size", type=int, default=2_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        os.environ["TUNEBOARD_HOME"] = folder
        values = {"model_name_or_path": str(tiny.save_model(home / "model")), "buffer_size": options.buffer_size}
        values |= {"dataset": str(write_rows(home / "rows.jsonl", options.rows)), "streaming": True}
        settings = resolve(to_settings(values))
        encode = objective_for(settings).encode
        data = prepare_data(settings, encode)
        cache = TokenCache(data.renderer, encode, data.cutoff, lambda _: None)
        windows = home / "windows"
        stream = Stream(sources(settings, settings.dataset), cache, HeldOutPrompts(), windows, home / "problems")

        position, started = Position(Cursor.start(1)), time.process_time()
        while not position.cursor.epoch:
            stretch = stream.stretch(position)
            examples = stretch.examples()
            tokens = sum(len(examples.group(index)[0]) for step in stretch.steps for index in step)
            position = Position.from_json(stretch.following)
            rows = Cursor.from_json(stretch.read_to).accounts[0].rows["read"]
            resident = psutil.Process().memory_info().rss / 2**20
            disk = sum(path.stat().st_size for path in windows.rglob("*")) / 2**20
            print(f"{rows:>9,} rows: {tokens:>9,} tokens, resident {resident:.1f} MiB, on disk {disk:.1f} MiB")
        print(f"{options.rows / (time.process_time() - started):,.0f} rows a second of processor time")


if __name__ == "__main__":
    main()
