"""webui."""

from tuneboard.cli.parsing import Parser
from tuneboard_locales import translate


def webui(words: list[str]) -> int:
    parser = Parser("webui")
    parser.add_argument("--host", default="127.0.0.1", help=translate("option.host"))
    parser.add_argument("--port", type=int, help=translate("option.port"))
    parser.add_switch("no-browser")
    options = parser.parse_args(words)

    from tuneboard_webui.server import serve

    serve(options.host, options.port, open_browser=not options.no_browser)
    return 0
