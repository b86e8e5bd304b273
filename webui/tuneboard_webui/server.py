"""Serves the page, on loopback unless there is a login."""

import gc
import os
import threading
from contextlib import suppress
from pathlib import Path

from tuneboard.config.endpoints import is_loopback
from tuneboard.jobs.summary import summarize_all
from tuneboard.messages import ExplainedError, InputError, Message
from tuneboard_webui import paths
from tuneboard_webui.render.templates import compile_all

_FOLDER = Path(__file__).parent / "static"


def serve(host: str, port: int | None, open_browser: bool) -> None:
    login = _take_login()
    if not login and not is_loopback(host):
        raise InputError("server.needs_login", host=host)
    # Gradio reads these when it is imported.
    os.environ.update(GRADIO_ANALYTICS_ENABLED="False", GRADIO_TEMP_DIR=str(paths.served()))
    os.environ.pop("GRADIO_ALLOWED_PATHS", None)

    import gradio as gr
    from starlette.middleware import Middleware
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    from tuneboard_webui.app import build_app

    # Without a login, a web page that points its own name at 127.0.0.1 could otherwise drive the dashboard.
    own_names = ["localhost", "127.0.0.1", "[::1]", host]
    guards = [] if login else [Middleware(TrustedHostMiddleware, allowed_hosts=own_names)]
    system_fonts = {"font": ["system-ui", "sans-serif"], "font_mono": ["ui-monospace", "Consolas", "monospace"]}
    theme = gr.themes.Default(primary_hue="indigo", neutral_hue="slate", **system_fonts)
    style, script = ((_FOLDER / name).read_text(encoding="utf-8") for name in ("style.css", "page.js"))
    app = build_app()
    gc.freeze()  # Otherwise each collection walks all of Gradio's objects, which doubles the time to read many runs.
    threading.Thread(target=_warm_up, daemon=True).start()
    try:
        _, url, _ = app.launch(
            server_name=f"[{host}]" if ":" in host else host,
            server_port=port,
            inbrowser=open_browser,
            auth=login,
            theme=theme,
            head=f"<style>{style}</style><script>{script}</script>",  # `css` would be rewritten, rule by rule.
            app_kwargs={"middleware": guards},
            max_file_size=f"{paths.MAX_UPLOAD_MB}mb",
            footer_links=[],
            share=False,
            run_history=False,
            enable_monitoring=False,
            mcp_server=False,
            ssr_mode=False,
            pwa=False,
            quiet=True,
            prevent_thread_lock=True,
            _frontend=False,  # Gradio would ask for its own page, and give up if a busy machine takes 3 s to answer.
        )
    except (OSError, OverflowError) as error:
        raise InputError("server.cannot_listen", host=host, port=port or "7860+") from error
    print(Message("server.ready", url=url), flush=True)
    app.block_thread()


def _warm_up() -> None:
    """Do what the first requests would wait for, while the browser is still opening."""
    compile_all()
    with suppress(ExplainedError, OSError):  # The view that needs the runs explains it.
        summarize_all()


def _take_login() -> tuple[str, str] | None:
    """Return the user and the password, and remove them from the environment so that no run inherits them."""
    login = os.environ.pop("TUNEBOARD_AUTH", "")
    if not login:
        return None
    user, _, password = login.partition(":")
    if not user or not password:
        raise InputError("server.bad_login")
    return user, password
