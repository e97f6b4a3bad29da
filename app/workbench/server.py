"""The workbench's server, which only its own pages can read from or write to."""

import secrets
import webbrowser
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from http import HTTPStatus
from json import JSONDecodeError
from pathlib import Path
from threading import Lock, Thread
from typing import Annotated, Any

import uvicorn
from pydantic import ValidationError, validate_call
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route

from fourfold.api.init import init
from fourfold.api.inputs import flattened
from fourfold.api.options import File, Threads, takes
from fourfold.api.serve import bind, media_type, written_files
from fourfold.api.study import Study
from fourfold.grammar.errors import FourfoldError
from fourfold.inputs.files.doubts import DoubtError
from fourfold.inputs.files.folders import files_of
from fourfold.inputs.settings import Option
from fourfold.reports.pages import render
from fourfold.runtime.progress import log
from fourfold.workbench.actions import Actions
from fourfold.workbench.reading import ReadingScreen
from fourfold.workbench.study_text import go_on_with
from fourfold.workbench.summaries import SummaryActions
from fourfold.workbench.workbench import Workbench

MAX_REQUEST = 10**6
"""Bytes in a request to the workbench."""

_ACTIONS = (
    *(
        "version",
        "offers",
        "preview",
        "suggestions",
        "decide",
        "retract",
        "add",
        "remove",
        "knowledge",
    ),
    *("evidence", "settings", "configure", "withheld", "publish"),
)
_SUMMARY_ACTIONS = "summary", "try_summary", "save_summary", "cite"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Handler = Callable[[Request], Awaitable[Response]]


@takes()
def review(
    *files: File | Iterable[File],
    study: Annotated[
        File, Option("FILE", "Where the study for data files is written.")
    ] = "study.toml",
    out: Annotated[
        File | None, Option("DIR", "Where to publish. By default, site beside the study.")
    ] = None,
    port: Annotated[int, Option("N", "0 picks a free one.", int)] = 0,
    browser: Annotated[bool, Option("", "Open the browser, or only print the address.")] = True,
    threads: Threads = None,
) -> None:
    """Serve the expert's workbench on this machine until interrupted, and open it in the browser.

    ``files`` is a study, or data files, for which ``init`` first writes one to ``study``. If that
    is there, and has one file with mostly the same columns, it goes on with the new file. The
    website is published to ``out``, by default the folder ``site`` beside the study.
    """
    named = [Path(x) for x in flattened(files)]
    path, token = _study_for(named, Path(study)), secrets.token_urlsafe(24)
    workbench = Workbench(path, threads, Path(out) if out else None)
    with bind("127.0.0.1", port) as listener:
        with suppress(DoubtError):  # The first page asks it.
            if not path.exists() and path == Path(study) not in named:
                init(named, out=path)
            workbench.reading(next(iter(workbench.open.folders)))
        host = "{}:{}".format(*listener.getsockname())
        served = application(workbench, workbench.out, host, token, named)
        config = uvicorn.Config(
            served, log_level="error", lifespan="off", timeout_graceful_shutdown=1
        )
        listener.listen()
        address = f"http://{host}/{token}/"
        log.warning("The workbench is at %s and Ctrl-C stops it.", address)
        if browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _study_for(files: list[Path], study: Path) -> Path:
    """The study that is named, or that was written for just these files, or else a new one."""
    if len(files) == 1 and (
        files[0].suffix.lower() == ".toml" or (files[0] / "study.toml").is_file()
    ):
        return files[0] / "study.toml" if files[0].is_dir() else files[0]
    if (
        study.exists()
        and files
        and {x.resolve() for x in Study(study).files} != {x.resolve() for x in files_of(files)}
    ):
        go_on_with(files, study)
    return study


def application(
    workbench: Workbench, out: Path, host: str, token: str, files: Sequence[Path] = ()
) -> Starlette:
    """Every address starts with the token. A cookie would go to every other port too."""
    one_at_a_time, screen = Lock(), ReadingScreen(workbench.path, files)

    def guarded(respond: Callable[[Request, Any], Response]) -> Handler:
        async def handle(request: Request) -> Response:
            response = _refusal(request, host, token) or await answered(request, respond)
            response.headers.update(_HEADERS)
            return response

        return handle

    async def answered(request: Request, respond: Callable[[Request, Any], Response]) -> Response:
        def in_turn(keys: Any) -> Response:
            with one_at_a_time:
                return respond(request, keys)

        try:
            is_post = request.method == "POST"
            return await run_in_threadpool(
                in_turn, await request.json() if is_post else request.query_params
            )
        except FourfoldError as error:
            if isinstance(error, DoubtError) and not is_post:
                return RedirectResponse(f"/{token}/reading/")
            if "text/html" in request.headers.get("accept", ""):
                return Response(
                    render("workbench/fault.html", error=str(error)), 422, media_type="text/html"
                )
            return PlainTextResponse(str(error), 422)
        except (ValidationError, UnicodeError, JSONDecodeError):
            return PlainTextResponse("this request is malformed.", HTTPStatus.BAD_REQUEST)

    def actions(request: Request) -> Actions:
        folder = request.path_params.get("folder")
        return Actions(workbench, folder or next(iter(workbench.open.folders)), out, bool(folder))

    def front(request: Request, keys: Any) -> Response:
        if not workbench.path.exists():
            return RedirectResponse(f"/{token}/reading/")
        return RedirectResponse(f"/{token}/review/{next(iter(workbench.open.folders))}/")

    def reading(request: Request, keys: Any) -> Response:
        if request.method == "POST":
            return Response(validate_call(screen.answer)(**keys if isinstance(keys, dict) else {}))
        return Response(screen.page(), media_type="text/html")

    def page(request: Request, keys: Any) -> Response:
        is_linked = request.url.path.endswith("/index.html")  # From the page of all sites.
        return Response(actions(request).page(is_linked), media_type="text/html")

    def all_sites(request: Request, keys: Any) -> Response:
        own, name = SummaryActions(workbench, ""), request.path_params.get("name", "index.html")
        content = own.page_of_all() if name == "index.html" else own.file_of_all(name)
        return Response(content, media_type=media_type(name))

    def rows(request: Request, keys: Any) -> Response:
        return Response(
            actions(request).rows(keys.get("finding", ""), keys.get("alarm", "")),
            media_type="text/csv",
        )

    def whole_list(request: Request, keys: Any) -> Response:
        return Response(
            actions(request).whole_list(request.path_params["name"]), media_type="text/csv"
        )

    def act(request: Request, keys: Any) -> Response:
        name, folder = request.path_params["name"], request.path_params.get("folder", "")
        if name not in (*_ACTIONS, *_SUMMARY_ACTIONS) or not isinstance(keys, dict):
            return PlainTextResponse("there is no such action.", HTTPStatus.NOT_FOUND)
        owner = actions(request) if name in _ACTIONS else SummaryActions(workbench, folder)
        return Response(validate_call(getattr(owner, name))(**keys), media_type="text/html")

    def website(request: Request, keys: Any) -> Response:
        name, files = request.path_params["name"], written_files(out) or {}
        if name not in files:
            return PlainTextResponse("there is no such page.", HTTPStatus.NOT_FOUND)
        return Response(files[name], media_type=media_type(name))

    routes = [
        Route("/", guarded(front)),
        Route("/reading/", guarded(reading), methods=["GET", "POST"]),
        Route("/review/", guarded(all_sites)),
        Route("/review/{name}", guarded(all_sites)),
        Route("/review/do/{name}", guarded(act), methods=["POST"]),
        Route("/review/{folder}/", guarded(page)),
        Route("/review/{folder}/index.html", guarded(page)),
        Route("/review/{folder}/behind/rows.csv", guarded(rows)),
        Route("/review/{folder}/{name}", guarded(whole_list)),
        Route("/review/{folder}/do/{name}", guarded(act), methods=["POST"]),
        Route("/website/{name:path}", guarded(website)),
    ]
    return Starlette(routes=[Mount("/{token}", routes=routes)])


def _refusal(request: Request, host: str, token: str) -> Response | None:
    headers, is_post = request.headers, request.method == "POST"
    is_ours = (
        secrets.compare_digest(request.path_params["token"].encode(), token.encode())
        and headers.get("host") == host
        and headers.get("origin", None if is_post else f"http://{host}") == f"http://{host}"
    )
    if not is_ours:
        return PlainTextResponse(
            "Open the address that 'fourfold review' printed.", HTTPStatus.FORBIDDEN
        )
    length = headers.get("content-length", "")
    if is_post and not (length.isdecimal() and int(length) <= MAX_REQUEST):
        return PlainTextResponse(f"this is over the limit of {MAX_REQUEST:,} bytes.", 413)
    return None
