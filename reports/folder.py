"""Writing a website: all of it or nothing, and never over a file that fourfold did not write."""

import ctypes
import json
import os
import re
import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import file_digest, sha256
from pathlib import Path
from typing import TypeAlias

from fourfold.grammar.errors import FourfoldError, quoted_list
from fourfold.ontology.file_names import ARCHIVE, SIGNPOST_FILE
from fourfold.reports.files import folder_beside
from fourfold.runtime.cache import cache_folder
from fourfold.runtime.progress import log

MANIFEST = ".fourfold.json"
"""Lists the files that fourfold wrote, with their checksums."""

Files: TypeAlias = Mapping[str, bytes | Callable[[], bytes]]
"""By path, a file's content, or what makes it. Those are made as they are written."""

_CURRENT_FOLDER, _EXCHANGE = -100, 2
"""``AT_FDCWD``, and ``RENAME_EXCHANGE`` or ``RENAME_SWAP``, as the system calls have them."""

_STAGED, _EARLIER = "site", "earlier"
_THREADS = 4
"""Files that are written at once. Each waits for the disk, and not for a core."""


@contextmanager
def reserved(out: Path) -> Iterator[Callable[[Files], None]]:
    """A context in which no other run has a folder. It gives the function that replaces the files.

    A folder that is no website of ours is refused at once, and what a killed run left beside it is
    cleared away. The system releases the lock when its holder dies, in whatever way.
    """
    from filelock import FileLock, Timeout  # Slow to import.

    with _writing(out):
        _check_place(out)
        target = out.resolve()
    lock = FileLock(target.with_name(f".{target.name}.fourfold.lock"))
    with _writing(out):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("Waiting for another run that is writing to %s.", out)
            lock.acquire()
    try:
        with _writing(out):
            _recover(target)
            manifest(out)
        yield partial(_replace, out)
    finally:
        with suppress(OSError):  # Whoever waits on the deleted file notices, and makes a new one.
            Path(lock.lock_file).unlink()
        lock.release()


def replace_folder(out: Path, files: Files) -> None:
    """Replace a website by some files, which are given by path, unless it has earlier editions."""
    with reserved(out) as replace:
        if any(x.split("/")[1:2] == [ARCHIVE] and (out / x).exists() for x in manifest(out)):
            raise FourfoldError(f"{out} holds the editions of a study. Name another folder.")
        replace(files)


@contextmanager
def _writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FourfoldError(f"{out}: cannot write the site: {error.strerror or error}.") from None


def _check_place(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise FourfoldError(f"{out} is a file. Name a new folder for the site.")
    if out.resolve() in (Path.cwd(), *Path.cwd().parents):
        raise FourfoldError(
            f"{out} holds the current folder, and a site replaces it whole. Name another."
        )
    if (kept := cache_folder()).resolve().is_relative_to(out.resolve()):
        raise FourfoldError(
            f"{out} would hold the cache, {kept}, which must not be published. "
            "Name another folder, or set FOURFOLD_CACHE to one outside it."
        )


def _room_prefix(target: Path) -> str:
    return f".{target.name}.fourfold-"


def _recover(target: Path) -> None:
    """Under the lock, any room beside the site is that of a run that is dead."""
    name = re.compile(re.escape(_room_prefix(target)) + r"\w{8}")
    for room in [x for x in target.parent.iterdir() if name.fullmatch(x.name) and _is_folder(x)]:
        with suppress(PermissionError):  # It is another user's.
            inside = {x.name for x in room.iterdir()}
            if inside == {_STAGED, _EARLIER}:  # It died between the two steps of a swap.
                if target.exists() and any(target.iterdir()):
                    log.warning("An earlier site is still in %s.", room / _EARLIER)
                    continue
                with suppress(FileNotFoundError):
                    target.rmdir()
                (room / _EARLIER).rename(target)
            if inside <= {_STAGED, _EARLIER}:
                shutil.rmtree(room)


def manifest(out: Path) -> dict[str, str]:
    """The checksum of each file that we wrote into a folder, which must be a website or empty."""
    if not out.exists() or not any(out.iterdir()):
        return {}
    try:
        return dict(json.loads((out / MANIFEST).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        raise FourfoldError(
            f"{out} holds files that fourfold did not write. Name a new or empty folder."
        ) from None


def _foreign_files(out: Path) -> list[str]:
    """The files in an earlier website that are not ours, or were edited."""
    written = manifest(out)
    # Where case is ignored, North/index.htm lies in the folder north.
    written = {x.lower(): y for x, y in written.items() if x.endswith(SIGNPOST_FILE)} | written
    present = (
        x for x in out.rglob("*") if x.is_symlink() or not x.is_dir() or not any(x.iterdir())
    )
    paths = {path.relative_to(out).as_posix(): path for path in present}
    plain = {x: y for x, y in paths.items() if x in written and y.is_file() and not y.is_symlink()}
    with ThreadPoolExecutor(_THREADS) as pool:
        checksums = zip(plain, pool.map(_checksum_of, plain.values()), strict=True)
        ours = {name for name, checksum in checksums if checksum == written[name]}
    return sorted(paths.keys() - ours - {MANIFEST})


def _replace(out: Path, files: Files) -> None:
    """Build the website beside its folder, then swap the two. Files of others are carried over."""
    with _writing(out):
        foreign = _foreign_files(out)
        folders = {parent.as_posix() for name in files for parent in Path(name).parents}
        if clash := [
            x for x in foreign if x in files or (x in folders and not _is_folder(out / x))
        ]:
            raise FourfoldError(
                f"{out}: fourfold would overwrite {quoted_list(clash)}, which it did not write or "
                "which was edited since. Move that away, or name another folder."
            )
        target = out.resolve()
        with folder_beside(target, _room_prefix(target)) as room:
            staged = Path(room, _STAGED)
            staged.mkdir()
            listing = json.dumps({"files": _write_all(staged, files)}, indent=1, sort_keys=True)
            _write(staged / MANIFEST, listing.encode())
            for name in foreign:
                _carry(target / name, staged / name)
            _keep_permissions(target, staged)
            _swap(staged, target)


def content(file: bytes | Callable[[], bytes]) -> bytes:
    return file if isinstance(file, bytes) else file()


def _write_all(folder: Path, files: Files) -> dict[str, str]:
    """Write some files, of which only a few wait in memory, and return their checksums."""
    written, waiting = dict[str, Future[str]](), deque[Future[str]]()
    with ThreadPoolExecutor(_THREADS) as pool:
        for name, file in files.items():
            # In order, since the first of "north" and "North" names both where case is ignored.
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            written[name] = pool.submit(_write, folder / name, content(file))
            waiting.append(written[name])
            if len(waiting) > 4 * _THREADS:
                waiting.popleft().result()
    return {name: x.result() for name, x in written.items()}


def _checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, sha256).hexdigest()


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _write(path: Path, data: bytes) -> str:
    """Write a new file through to the disk, and return its checksum."""
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return sha256(data).hexdigest()


def _carry(old: Path, new: Path) -> None:
    (new if _is_folder(old) else new.parent).mkdir(parents=True, exist_ok=True)
    if not _is_folder(old):
        shutil.copy2(old, new, follow_symlinks=False)


def _keep_permissions(target: Path, staged: Path) -> None:
    """Give each file and folder the owner, mode and access lists that it had before."""
    for new in sorted([staged, *staged.rglob("*")], reverse=True):
        old = target / new.relative_to(staged)
        if old.exists() and not old.is_symlink() and old.is_dir() == new.is_dir():
            before, now = old.stat(), new.stat()
            if (before.st_uid, before.st_gid) != (now.st_uid, now.st_gid):
                for owner in (-1, before.st_uid):  # Only root may give a file away.
                    with suppress(PermissionError):
                        os.chown(new, owner, before.st_gid)
            shutil.copystat(old, new)
            os.utime(new, ns=(now.st_atime_ns, now.st_mtime_ns))


def _swap(staged: Path, target: Path) -> None:
    if not target.exists():
        staged.rename(target)
        return
    if _exchange(staged, target):
        return
    # Without an atomic exchange, the earlier site waits under another name for a moment.
    aside = target.rename(staged.with_name(_EARLIER))
    try:
        staged.rename(target)
    finally:
        if not target.exists():
            aside.rename(target)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step, where the system and the file system can."""
    system = ctypes.CDLL(None) if sys.platform in ("linux", "darwin") else None
    if rename := getattr(system, "renameat2", None):
        return not rename(_CURRENT_FOLDER, bytes(one), _CURRENT_FOLDER, bytes(other), _EXCHANGE)
    if rename := getattr(system, "renamex_np", None):
        return not rename(bytes(one), bytes(other), _EXCHANGE)
    return False
