"""Who may ask, and what a browser may do with the answers.

The token is never put in a cookie: a browser sends those to every port of a host, other users'
servers included. The page keeps it in its own storage, which is separate for each port.
"""

import secrets

from flask import Flask, Response, abort, request

# Any port passes, since ssh may forward from another one.
_LOCAL_HOSTS = ["127.0.0.1", "localhost"]
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-src 'self'; frame-ancestors 'self'; "
        "require-trusted-types-for 'script'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def protect(app: Flask, token: str) -> None:
    # The only body is the download form, with the token and a format.
    app.config.update(TRUSTED_HOSTS=_LOCAL_HOSTS, MAX_CONTENT_LENGTH=1024)

    @app.before_request
    def require_token() -> tuple[Response, int] | None:
        # Scripts and styles hold no data, and a browser can't attach the token to them.
        if request.routing_exception or request.endpoint == "static":
            return None
        header = request.headers.get("Authorization", "")
        given = header.removeprefix("Bearer").strip() or request.values.get("token", "")
        if secrets.compare_digest(given.encode(), token.encode()):
            return None
        if request.endpoint == "page":
            # The refusal is the empty page. After a reload, it goes on with the token that it has kept.
            return app.send_static_file("index.html"), 403
        fault = "The token is wrong, or from an earlier start." if given else "This page needs its token."
        abort(403, f"{fault} Open the full address that 'parspade explore' printed.")

    @app.after_request
    def restrict_browser(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response
