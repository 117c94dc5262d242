"""What a healthy cluster never sends."""

import asyncio
import hashlib
import io
import tarfile

import pytest

import weft
from weft import _files, messages
from weft._unpack import unpack


def packed(*entries, **options):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz", **options) as archive:
        for name, kind in entries:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, ".."
            archive.addfile(entry)
    content.seek(0)
    return content


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("../../escaped", tarfile.REGTYPE),
        ("a/../../../escaped", tarfile.REGTYPE),
        ("{tmp}/escaped", tarfile.REGTYPE),
        ("link", tarfile.SYMTYPE),
        ("link", tarfile.LNKTYPE),
        ("pipe", tarfile.FIFOTYPE),
    ],
)
def test_only_plain_files_inside_the_folder_are_unpacked(tmp_path, name, kind):
    with pytest.raises(weft.DataError, match="not a plain file inside its folder"):
        unpack(packed((name.format(tmp=tmp_path), kind)), tmp_path / "out", "0")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("names", [[], ["kept"]])
def test_a_nodes_note_of_missing_results_is_passed_on(tmp_path, names):
    archive = packed(*((name, tarfile.REGTYPE) for name in names), pax_headers={"comment": "x is unreadable"})
    files, problems = unpack(archive, tmp_path, "0")
    assert ([file.name for file in files], problems) == (names, ["not all results were kept: x is unreadable"])


def test_a_download_is_checked_against_its_hash():
    class Damaging:
        async def call(self, *_):
            return messages.ReadKeptReply(data=b"evil")

    file = messages.File(sha256=hashlib.sha256(b"good").hexdigest(), size=4)
    with pytest.raises(weft.DataError, match="damaged"):
        asyncio.run(_files.download(Damaging(), "container", file, io.BytesIO()))


def test_a_file_that_changes_is_not_stored(tmp_path):
    path = tmp_path / "data"
    path.write_bytes(b"a" * 100_000)

    class Meddling:
        async def call(self, operation, *_):
            assert operation == "file-has"
            path.write_bytes(b"b" * 100_000)
            return messages.HasFileReply()

    with pytest.raises(weft.DataError, match="changed while it was read"):
        asyncio.run(_files.upload_path(Meddling(), path))
