"""Runs the HTTP server: in the terminal for `tuneboard serve`, and as a job of its own for the dashboard."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable

from tuneboard.config.inference_options import ServeOptions
from tuneboard.importing import heavy_imports
from tuneboard.launch.devices import lease_device
from tuneboard.launch.listening import API_KEY_VARIABLE, base_url, listen
from tuneboard.launch.worker_host import Outcome, host
from tuneboard.runs.progress import Reporter
from tuneboard.runs.run import Run
from tuneboard.runs.servers import ServerRequest, write_address
from tuneboard.runs.trained import Trained

_POLL_SECONDS = 0.2
#: How long requests that are under way may take to finish, once the server is asked to end.
_GRACE_SECONDS = 3


def serve(
    trained: Trained,
    options: ServeOptions,
    on_admitted: Callable[[str, str], None],
    on_ready: Callable[[str], None],
    should_stop: Callable[[], bool] = lambda: False,
) -> None:
    """Serve until SIGINT, SIGTERM or `should_stop`.

    `on_admitted` gets the base URL and the device once both are ours, and `on_ready` the URL once the model is loaded.
    """
    devices = options.devices or trained.settings.devices
    api_key = os.environ.get(API_KEY_VARIABLE, "").strip()
    with (
        listen(options.host, options.port, api_key) as listener,
        lease_device(devices, "serve", trained.name) as device,
    ):
        url = base_url(options.host, listener.getsockname()[1])
        on_admitted(url, device)
        with heavy_imports():  # The lease decides which GPU is visible, so torch is imported only now.
            import uvicorn

            from tuneboard.serving.chat_model import ChatModel
            from tuneboard.serving.http_api import build_api

        model = ChatModel(trained, devices, max_batch_size=options.max_batch_size)
        app = build_api(model, api_key, options.max_requests)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=_GRACE_SECONDS))

        def watch() -> None:
            while not should_stop():
                time.sleep(_POLL_SECONDS)
            server.should_exit = True

        threading.Thread(target=watch, daemon=True).start()
        # uvicorn shuts down, and then raises the signal again.
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with contextlib.suppress(KeyboardInterrupt):
                on_ready(url)
                server.run([listener])
        finally:
            signal.signal(signal.SIGTERM, previous)
            model.engine.close()


def _work(run: Run, reporter: Reporter) -> Outcome:
    request = ServerRequest.read(run)

    def on_admitted(url: str, _device: str) -> None:
        write_address(run, url)
        reporter.phase("loading")

    trained = Trained.from_json(request.model)
    serve(trained, request.options, on_admitted, lambda _: reporter.phase("serving"), run.stop_request.exists)
    return Outcome("stopped")


if __name__ == "__main__":
    host(_work)
