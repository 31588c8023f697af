"""`python -m glu_serving BUNDLE`: the HTTP server, where glu-fast itself is not installed."""

import logging
import sys

from .errors import GluError, require

if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("glu_serving").setLevel(logging.INFO)
    try:
        require("http", "typer", "fastapi", "uvicorn", "prometheus_client")
        import typer

        from .command import serve

        app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, add_completion=False)
        app.command()(serve)
        app(prog_name="python -m glu_serving")
    except (GluError, OSError) as error:
        sys.exit(f"Error: {error}")
