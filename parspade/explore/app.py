"""The page's routes. Answers are JSON, and errors are plain text."""

import functools
import itertools
from pathlib import Path
from typing import Any

from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException

from parspade.errors import ParspadeError, UsageError
from parspade.explore import download, items, overview, selection
from parspade.explore.access import protect
from parspade.explore.asker import Asker, state_of
from parspade.explore.notices import divert_notices, request_notices
from parspade.explore.paging import page_of_rows
from parspade.explore.question import Question, Unfinished, name_boxes
from parspade.lattice import Lattice
from parspade.model.wording import NAMES_FLAGS
from parspade.queries.view import View

Answer = dict[str, Any]


def create_app(lattice: Lattice, token: str, cohorts: Path | None = None) -> Flask:
    app = Flask(__name__)
    protect(app, token)
    divert_notices()
    asker = Asker(lattice)
    app.before_request(_name_flags)

    def generation() -> str:
        lattice.refresh()
        return state_of(lattice, cohorts)

    @functools.lru_cache(maxsize=1)
    def overview_at(generation: str) -> Answer:
        return overview.overview(lattice) | {"generation": generation, "cohorts": cohorts and str(cohorts)}

    def current_view() -> View:
        lattice.refresh()
        return lattice.view

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/generation")
    def get_generation() -> Answer:
        return {"generation": generation()}

    @app.get("/api/overview")
    def get_overview() -> Answer:
        return overview_at(generation())

    @app.get("/api/condensed")
    def get_condensed() -> Answer:
        lattice.refresh()
        return overview.condensed_counts(lattice)

    @app.get("/api/rows")
    def get_rows() -> Answer:
        lattice.refresh()
        return page_of_rows(lattice, asker, Question.parse(request.args, cohorts))

    @app.get("/api/items")
    def get_items() -> Answer:
        return items.search_items(current_view(), request.args.get("search", ""))

    @app.get("/api/neighbours")
    def get_neighbours() -> Answer:
        return selection.neighbours(current_view(), request.args.get("pattern", ""))

    @app.get("/api/customers")
    def get_customers() -> Answer:
        lattice.refresh()
        return selection.example_customers(lattice, request.args.get("pattern", ""))

    # A form's body keeps the token out of the browser's list of downloads.
    @app.post("/api/download")
    def post_download() -> Response:
        question, format = Question.parse(request.args, cohorts), request.form.get("format", "csv")
        if format not in download.MEDIA_TYPES:
            raise UsageError(f"The format must be one of {', '.join(download.MEDIA_TYPES)}, not {format!r}.")
        lattice.refresh()
        chunks = download.stream(asker.ask(question).result, format)
        # Until the first bytes are sent, a failure can still be explained.
        return Response(
            itertools.chain([next(chunks, b"")], chunks),
            mimetype=download.MEDIA_TYPES[format],
            headers={"Content-Disposition": f"attachment; filename={question.view}.{format}"},
        )

    @app.errorhandler(ParspadeError)
    def explain(error: ParspadeError) -> Response:
        is_usage = isinstance(error, UsageError)
        lines = [*map(name_boxes, request_notices()), name_boxes(str(error)) if is_usage else str(error)]
        return _refusal("\n".join(lines), 400 if is_usage else 409)

    @app.errorhandler(Unfinished)
    def prompt(error: Unfinished) -> Response:
        return _refusal(str(error), 422)

    @app.errorhandler(OSError)
    def explain_file_error(error: OSError) -> Response:
        return _refusal(f"Can't read {error.filename or lattice.path}: {error.strerror or error}.", 409)

    @app.errorhandler(HTTPException)
    def explain_status(error: HTTPException) -> Response:
        return _refusal(error.description or error.name, error.code or 500)

    return app


def _name_flags() -> None:
    """Each request has a thread of its own. `name_boxes` goes by the flags."""
    NAMES_FLAGS.set(True)


def _refusal(message: str, status: int) -> Response:
    return Response(message.encode(errors="replace"), status, mimetype="text/plain")
