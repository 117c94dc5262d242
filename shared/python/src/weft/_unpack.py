"""Unpacking a task's results. The node is not trusted: only plain files are made, and only inside the folder."""

import contextlib
import gzip
import os
import re
import stat
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import IO

from .errors import DataError

_MAX_BYTES, _MAX_FILES = 1 << 40, 200_000  # what a node may send
_PIECE = 256 << 10


def unpack(packed: IO[bytes], root: Path, inside: str) -> tuple[list[Path], list[str]]:
    """Put the files of a tar.gz in root/inside. Return those that are there now, and what went wrong with others."""
    files: list[Path] = []
    problems: list[str] = []
    room = _MAX_BYTES
    try:
        with tarfile.open(fileobj=packed, mode="r:gz", encoding="utf-8") as archive:
            for count, entry in enumerate(archive, 1):
                parts = entry.name.split("/")
                if not entry.isreg() or entry.issparse() or {"", ".", ".."} & set(parts):
                    raise DataError(f"the result {entry.name[:200]!r} is not a plain file inside its folder")
                room -= entry.size
                if room < 0 or count > _MAX_FILES:
                    raise DataError(f"the results pass the limit of {_MAX_BYTES >> 30} GiB or {_MAX_FILES} files")
                path, content = root.joinpath(inside, *parts), archive.extractfile(entry)
                assert content, "a plain file has content"
                if _place(content, entry, root, [inside, *parts]):
                    files.append(path)
                else:
                    problems.append(f"{path} is left as it is: it differs, or a link or a file is in its way")
            if why := archive.pax_headers.get("comment"):
                problems.append(f"not all results were kept: {why}")
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as cause:
        if not (why := _only_a_comment(packed)):
            raise DataError(f"the results cannot be unpacked: {cause}") from None
        problems.append(f"not all results were kept: {why}")
    return files, problems


def _only_a_comment(packed: IO[bytes]) -> str:
    """Return why no file was kept, if that is all that the results say. tarfile takes such an archive for damaged."""
    packed.seek(0)
    with contextlib.suppress(OSError, zlib.error, EOFError), gzip.open(packed) as plain:
        if match := re.fullmatch(rb"(?s).{156}g.{355}\d+ comment=([^\0]*)\n\0+", plain.read(_PIECE)):
            return match[1].decode(errors="replace")
    return ""


def _place(content: IO[bytes], entry: tarfile.TarInfo, root: Path, parts: Sequence[str]) -> bool:
    """Write a file unless its name is taken. Return whether the name now has this content."""
    with _open_folder(root, parts[:-1]) as folder:
        if folder is None:
            return False
        name = parts[-1]
        try:
            made = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, entry.mode & 0o777 | 0o600, dir_fd=folder)
        except FileExistsError:
            return _is_same(content, entry.size, folder, name)
        try:
            with open(made, "wb") as file:
                while data := content.read(_PIECE):
                    file.write(data)
                file.flush()
                if "atime" in entry.pax_headers:  # results that were packed with no times have none
                    time = int(Decimal(entry.pax_headers.get("mtime", entry.mtime)).scaleb(9))
                    os.utime(made, ns=(time, time))
        except BaseException:
            os.unlink(name, dir_fd=folder)
            raise
    return True


@contextlib.contextmanager
def _open_folder(root: Path, parts: Sequence[str]) -> Iterator[int | None]:
    """Make and open a folder below root, a step at a time, so that no link is followed. None if one is in the way."""
    root.mkdir(parents=True, exist_ok=True)
    folder = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in parts:
            with contextlib.suppress(FileExistsError):
                os.mkdir(part, dir_fd=folder)
            if not stat.S_ISDIR(os.lstat(part, dir_fd=folder).st_mode):
                yield None
                return
            parent, folder = folder, os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            os.close(parent)
        yield folder
    finally:
        os.close(folder)


def _is_same(content: IO[bytes], size: int, folder: int, name: str) -> bool:
    info = os.lstat(name, dir_fd=folder)
    if not stat.S_ISREG(info.st_mode) or info.st_size != size:
        return False
    with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=folder), "rb") as file:
        return all(file.read(len(data)) == data for data in iter(lambda: content.read(_PIECE), b""))
