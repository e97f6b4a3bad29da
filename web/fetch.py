"""HTTP within limits of time and size, and never to another host than the one that was named."""

import json
import re
import ssl
from collections.abc import Generator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from math import inf
from threading import Timer
from time import monotonic, sleep
from urllib.request import getproxies, proxy_bypass

import httpx
from socksio import SOCKSError

from fourfold.grammar.errors import FourfoldError, printable
from fourfold.runtime.cache import Cache

_DOWNLOADS = Cache("downloads")
_AGENT = "fourfold"
_MAX_REDIRECTS = 5
"""RFC 2068 recommends five, since more usually means a loop."""
_RETRY_STATUSES = {408, 429, 500, 502, 503, 504}


@dataclass(frozen=True)
class FetchLimits:
    """The time, size and retries allowed for one file or request."""

    seconds: float = 60
    megabytes: float = 200
    retries: int = 2

    def __post_init__(self) -> None:
        if not (0 < self.seconds < 1e9 and 0 < self.megabytes < inf and self.retries >= 0):
            raise FourfoldError("limits of time and size must be numbers above 0.")

    @property
    def too_slow(self) -> str:
        return f"no whole answer came within {self.seconds:g} s."

    def check_size(self, size: int) -> None:
        if size > self.megabytes * 1e6:
            raise FourfoldError(f"it is larger than the limit of {self.megabytes:g} MB.")


class StatusError(FourfoldError):
    """The server answered with an unexpected HTTP status."""

    def __init__(self, reply: "Reply") -> None:
        self.status = reply.status
        said = _reason(reply)
        phrase = f"{reply.status} {httpx.codes.get_reason_phrase(reply.status)}".strip()
        super().__init__(f"the server answered {phrase}{f': {said}' if said else '.'}")


@dataclass(frozen=True)
class Reply:
    url: httpx.URL
    status: int
    headers: httpx.Headers
    content: bytes


def _reason(reply: Reply) -> str:
    """What a server says has gone wrong. Of a page, only preformatted text can be that."""
    kind, text = (
        reply.headers.get("content-type", ""),
        reply.content[:5000].decode(errors="replace"),
    )
    if kind.startswith("text/html") and reply.status != httpx.codes.NOT_FOUND:
        text = "".join(x[1] for x in re.findall(r"(?is)<(pre|xmp)>(.*?)</\1>", text))
    elif not kind.startswith(("text/plain", "application/json")):
        text = ""
    if reply.status == httpx.codes.UNAUTHORIZED and not text.strip():
        scheme = reply.url.scheme
        return f"it needs a valid user and password, as in {scheme}://USER:PASSWORD@host/."
    return printable(" ".join(text.partition("\nSPARQL query:")[0].split())[:300])


class _Password(httpx.Auth):
    """Digest authentication where the server asks for it, and otherwise Basic.

    The server is asked first, since Basic would show the password that Digest is to hide.
    """

    def __init__(self, url: httpx.URL) -> None:
        self._account = url.username, url.password

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        plain, agent = request.url.copy_with(query=None), {"User-Agent": _AGENT}
        asked = yield httpx.Request("HEAD", plain, headers=agent, extensions=request.extensions)
        schemes = (x[:6].lower() for x in asked.headers.get_list("www-authenticate"))
        if asked.status_code != httpx.codes.UNAUTHORIZED or "digest" not in schemes:
            yield from httpx.BasicAuth(*self._account).auth_flow(request)
            return
        next(digest := httpx.DigestAuth(*self._account).auth_flow(request))
        try:
            signed = digest.send(asked)
        except (KeyError, ValueError, NotImplementedError, StopIteration):
            raise FourfoldError("it asks for a kind of Digest that is not supported.") from None
        yield signed


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(re.match(r"(?i)https?://", source))


def address(text: str) -> httpx.URL:
    """The parsed URL without its fragment. Raises unless it is http or https."""
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16:
            return url.copy_with(fragment=None)
    raise FourfoldError("this is not an http or https address.")


def public(url: object) -> str:
    """The URL without its user name and password, fit for messages and reports."""
    return re.sub(r"(?i)^(https?://)[^/]*@", r"\1", str(url))


def origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def resolve_link(base: httpx.URL, link: str) -> httpx.URL:
    """The absolute URL of a link or redirect. Raises if it leaves the origin, except for https."""
    with suppress(FourfoldError, httpx.InvalidURL, ValueError):
        target = address(str(base.join(link)))
        if origin(target) in (origin(base), f"https://{base.netloc.decode()}"):
            return target.copy_with(userinfo=base.userinfo)
    raise FourfoldError(
        f"it points to {public(link)[:200]}, which is on another host and is not followed. "
        "If you trust that address, name it yourself."
    )


def download(url: httpx.URL, limits: FetchLimits) -> Reply:
    """The reply to a conditional GET, with the cached content if the server says Not Modified."""
    key = str(url).encode()
    head, _, content = (_DOWNLOADS.get(key) or b"{}").partition(b"\n")
    conditions = json.loads(head)
    reply = request("GET", url, limits, {"Accept": "text/turtle, */*;q=0.1", **conditions})
    if reply.status == httpx.codes.NOT_MODIFIED and conditions:
        return Reply(reply.url, httpx.codes.OK, reply.headers, content)
    if reply.status != httpx.codes.OK:
        raise StatusError(reply)
    if (renewed := _conditional_headers(reply.headers)) or conditions:
        _DOWNLOADS.put(key, json.dumps(renewed).encode() + b"\n" + reply.content)
    return reply


def _conditional_headers(headers: httpx.Headers) -> dict[str, str]:
    """If-None-Match or If-Modified-Since, for the next request of the same file.

    A file that is a second old gets neither, since it can change and keep its date.
    """
    dated = {}
    with suppress(KeyError, ValueError, TypeError):
        now, changed = (parsedate_to_datetime(headers[x]) for x in ("date", "last-modified"))
        if (now - changed).total_seconds() < 2:
            return {}
        dated = {"If-Modified-Since": headers["last-modified"]}
    found = {"If-None-Match": headers["etag"]} if "etag" in headers else dated
    return {name: value for name, value in found.items() if value.isascii()}


def request(
    method: str, url: httpx.URL, limits: FetchLimits, headers: Mapping[str, str], body: bytes = b""
) -> Reply:
    """The reply to an idempotent request, retried after broken connections and transient statuses.

    The time limit covers all tries together.
    """
    deadline, tries = monotonic() + limits.seconds, 0
    while True:
        reply, pause = None, 0.25 * 2**tries
        try:
            reply = _request_once(method, url, limits, headers, body, deadline)
            if reply.status not in _RETRY_STATUSES:
                return reply
            if re.fullmatch("[0-9]{1,9}", wait := reply.headers.get("retry-after", "")):
                pause = int(wait)
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError, SOCKSError) as error:
            if isinstance(error, httpx.TimeoutException) or monotonic() >= deadline:
                raise FourfoldError(limits.too_slow) from None
            cause = re.sub(r"^\[\w+ -?\d+\] ", "", str(error)).rstrip(".") or "it was cut off"
        tries += 1
        if tries > limits.retries or pause > deadline - monotonic():
            if reply:
                return reply
            raise FourfoldError(f"the connection failed: {cause}.")
        sleep(pause)


@cache
def _ssl_context() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _transport(url: httpx.URL) -> httpx.HTTPTransport:
    """The way to an address: through the proxy that the environment names for it, if any.

    httpx would read the environment itself, but fails on a setting that it cannot parse, even one
    for another address.
    """
    proxies = getproxies()
    name = next((x for x in (url.scheme, "all") if proxies.get(x)), None)
    if not name or any(map(proxy_bypass, (url.netloc.decode(), url.host))):
        return httpx.HTTPTransport(_ssl_context())
    proxy = proxies[name] if "://" in proxies[name] else f"http://{proxies[name]}"
    try:
        return httpx.HTTPTransport(_ssl_context(), proxy=proxy)
    except (ValueError, httpx.InvalidURL):
        raise FourfoldError(
            f"{name.upper()}_PROXY is not the address of an http, https or socks5 proxy."
        ) from None


def _request_once(
    method: str,
    url: httpx.URL,
    limits: FetchLimits,
    headers: Mapping[str, str],
    body: bytes,
    deadline: float,
) -> Reply:
    """The reply to a single try, after following its redirects."""
    left = max(deadline - monotonic(), 0.001)
    common = {"User-Agent": _AGENT, "Accept-Encoding": "gzip"}
    mounts = {f"{x}://": _transport(url.copy_with(scheme=x)) for x in (url.scheme, "https")}
    with httpx.Client(
        headers=common, timeout=left, transport=mounts["https://"], mounts=mounts
    ) as client:
        # httpx limits each read, which does not end an answer that comes a byte at a time.
        timer = Timer(left, client.close)
        timer.daemon = True
        timer.start()
        try:
            for _ in range(_MAX_REDIRECTS + 1):
                if client.is_closed:
                    raise httpx.ReadTimeout("")
                auth = _Password(url) if url.userinfo else None
                with client.stream(
                    method, url, headers=headers, content=body or None, auth=auth
                ) as response:
                    if not response.has_redirect_location:
                        content = _read_body(response, limits)
                        return Reply(url, response.status_code, response.headers, content)
                    url = resolve_link(url, response.headers["location"])
        finally:
            timer.cancel()
    raise FourfoldError(f"it redirects more than {_MAX_REDIRECTS} times.")


def _read_body(response: httpx.Response, limits: FetchLimits) -> bytes:
    # Compression within compression could fill the memory from a single chunk.
    if response.headers.get("content-encoding", "gzip").lower() not in ("gzip", "identity"):
        raise FourfoldError("it is compressed in another way than was asked for.")
    if re.fullmatch("[0-9]{1,30}", announced := response.headers.get("content-length", "")):
        limits.check_size(int(announced))
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        limits.check_size(len(content))
    return bytes(content)
