"""Keeping patient data on this computer: who may ask the server, and whom the page may ask."""

import hmac
from collections.abc import Sequence
from urllib.parse import urlencode, urlsplit

from flask import Flask, Response, redirect, request
from werkzeug.wrappers import Response as AnyResponse

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def install_guard(server: Flask, *, token: str | None, host: str, scripts: Sequence[str]) -> None:
    """Check every request's Host, Origin and token. ``scripts`` are the inline scripts' hashes."""
    policy = (
        f"default-src 'self'; script-src 'self' {' '.join(scripts)}; "
        "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; font-src 'self' data:; "
        "frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
    )

    @server.before_request
    def check() -> AnyResponse | None:
        # A server that listens to the network cannot know all its names; there the token decides.
        if host in LOOPBACK and _host_name(request.host) not in LOOPBACK:
            return _refuse("gatescope answers only at the address that it printed when it started.")
        origin = request.headers.get("Origin")
        if origin is not None and origin.partition("://")[2] != request.host:
            return _refuse("gatescope answers no request from another site.")
        if token is None:
            return None
        # Cookies are shared between the ports of a host, so each server names its own.
        cookie = f"gatescope-{request.environ['SERVER_PORT']}"
        if _same(request.args.get("token", ""), token):
            rest = urlencode([pair for pair in request.args.items() if pair[0] != "token"])
            path = request.path if request.path[1:].isalnum() else "/"
            response = redirect(path + (f"?{rest}" if rest else ""))
            response.set_cookie(cookie, token, httponly=True, samesite="Lax")
            return response
        if not _same(request.cookies.get(cookie, ""), token):
            return _refuse(
                "Open the address that gatescope printed when it started, token and all."
            )
        return None

    @server.after_request
    def protect(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = policy
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Referrer-Policy"] = "same-origin"
        return response


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _same(given: str, token: str) -> bool:
    return hmac.compare_digest(given.encode(), token.encode())


def _refuse(reason: str) -> Response:
    return Response(reason, status=403, mimetype="text/plain")
