"""The disk cache is private and bounded, and survives whatever happens to its folder."""

import os
import resource
import signal
import stat
import sys
from pathlib import Path

import numpy as np
import pytest

import tegula
from tegula import cute
from tegula._native import cache_status, read_cache, write_cache

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")

STRANGER = 54321
LARGE = bytes(100_000)


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """Relative, so that another user can reach it."""
    tmp_path.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEGULA_CACHE_DIR", "cache")
    monkeypatch.setenv("TEGULA_CACHE_MB", "1")
    return Path("cache")


def start(work):
    if (child := os.fork()) == 0:
        try:
            work()
            os._exit(0)
        except BaseException:
            sys.__excepthook__(*sys.exc_info())
            os._exit(1)
    return child


def status_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def entries(root):
    return sorted(root.glob("v1/[!.]*"))


def bytes_in(root):
    return sum(path.stat().st_size for path in root.rglob("*") if path.is_file())


def use_the_cache():
    """NVRTC's result for `erf` goes through it."""

    @cute.kernel
    def kernel(x):
        x[0] = cute.math.erf(x[0])

    x = np.float32([0.5])
    cute.jit(lambda x: kernel(x).launch())(x)
    assert x[0] == pytest.approx(0.5204999)


def test_readers_see_whole_entries_while_eight_processes_write_and_evict(root):
    def work(own):
        for turn in range(30):
            write_cache("shared", bytes([own]) * 30_000)
            write_cache(f"{own} {turn}", bytes(20_000))
            assert read_cache("shared") in [None, *(bytes([i]) * 30_000 for i in range(8))]

    children = [start(lambda own=own: work(own)) for own in range(8)]
    assert [status_of(child) for child in children] == [0] * 8
    assert 0 < bytes_in(root) <= 2**20 + 8 * 30_000
    assert not any(root.glob("v1/.partial/*"))


def test_a_kill_during_a_write_keeps_the_old_entry(root):
    def die_half_way():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(LARGE) // 2,) * 2)
        write_cache("key", LARGE)

    write_cache("key", b"old")
    assert status_of(start(die_half_way)) == -signal.SIGXFSZ
    (left,) = root.glob("v1/.partial/*")
    assert (left.stat().st_size, read_cache("key")) == (len(LARGE) // 2, b"old")
    write_cache("key", LARGE)
    assert read_cache("key") == LARGE
    assert left.exists()  # its writer might be only slow
    os.utime(left, (0, 0))
    write_cache("another", b"")
    assert not left.exists()


@pytest.mark.parametrize("room", [0, 500])
def test_a_full_disk(root, room):
    def work():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        use_the_cache()
        assert read_cache("key") == b"old"
        assert cache_status()[1] == ("" if room else "File too large")

    use_the_cache()
    entries(root)[0].unlink()
    write_cache("key", b"old")
    assert status_of(start(work)) == 0
    assert len(entries(root)) == 1 and not any(root.glob("v1/.partial/*"))


def test_a_read_only_cache_is_still_read(root):
    def work():
        if os.geteuid() == 0:
            for path in (root, *root.rglob("*")):
                os.chown(path, STRANGER, STRANGER)
            os.setuid(STRANGER)
        write_cache("new", b"lost")
        assert (read_cache("key"), read_cache("new")) == (b"old", None)
        assert cache_status()[1] == "Permission denied"

    write_cache("key", b"old")
    paths = [root, *root.rglob("*")]
    for path in paths:
        path.chmod(0o500)
    status = status_of(start(work))
    for path in paths:
        path.chmod(0o700)
    assert status == 0


def test_a_cache_under_a_file(root):
    root.write_text("")
    use_the_cache()
    assert cache_status()[1] == "Not a directory"


@pytest.mark.parametrize(
    "replace",
    [
        lambda path, contents: path.write_bytes(contents[:-1] + b"!"),
        lambda path, contents: path.write_bytes(b""),
        lambda path, contents: (path.write_bytes(contents), os.truncate(path, 2**40)),
        lambda path, contents: (path.write_bytes(contents), path.chmod(0o666)),
        lambda path, contents: (Path("x").write_bytes(contents), path.symlink_to("../../x")),
        lambda path, contents: os.mkfifo(path),
    ],
    ids=["changed", "empty", "huge", "writable", "link", "pipe"],
)
def test_an_unsound_entry_is_ignored_and_replaced(root, replace):
    write_cache("key", b"value")
    (path,) = entries(root)
    contents = path.read_bytes()
    path.unlink()
    replace(path, contents)
    assert read_cache("key") is None
    write_cache("key", b"value")
    assert read_cache("key") == b"value"


def test_a_folder_that_others_could_write_is_closed(root):
    (root / "v1").mkdir(parents=True)
    (root / "v1").chmod(0o777)
    write_cache("key", b"value")
    assert {stat.S_IMODE(path.stat().st_mode) & 0o77 for path in root.rglob("*")} == {0}


def test_a_link_in_the_folders_place_is_not_followed(root):
    (root / "elsewhere").mkdir(parents=True)
    (root / "v1").symlink_to("elsewhere")
    write_cache("key", b"value")
    assert read_cache("key") == b"value" and not any((root / "elsewhere").iterdir())


@needs_root
def test_users_who_share_a_root_share_nothing_else(root):
    def as_stranger():
        os.setuid(STRANGER)
        write_cache("key", b"theirs")
        assert read_cache("key") == b"theirs"

    root.mkdir()
    root.chmod(0o1777)
    assert status_of(start(as_stranger)) == 0
    theirs = entries(root)[0].read_bytes()
    assert read_cache("key") is None
    write_cache("key", b"ours")
    assert (read_cache("key"), entries(root)[0].read_bytes()) == (b"ours", theirs)


@needs_root
def test_another_users_entry_is_ignored(root):
    write_cache("key", b"value")
    os.chown(entries(root)[0], STRANGER, STRANGER)
    assert read_cache("key") is None


def test_the_entries_used_longest_ago_make_room(root):
    write_cache("favourite", LARGE)
    (root / "v1" / "notes.txt").write_text("not an entry")
    for turn in range(30):
        for path in entries(root):  # a file's clock is coarse
            os.utime(path, (path.stat().st_mtime - 1,) * 2)
        assert read_cache("favourite") == LARGE
        write_cache(str(turn), LARGE)
        assert bytes_in(root) <= 2**20
    assert (read_cache("0"), read_cache("29")) == (None, LARGE)
    assert (root / "v1" / "notes.txt").exists()
    assert cache_status() == ("cache/v1", "", pytest.approx(bytes_in(root), rel=0.05), 2**20)


def test_a_lost_tally_is_counted_again(root):
    for turn in range(20):
        write_cache(str(turn), LARGE)
        (root / "v1" / ".tally").unlink()
    assert bytes_in(root) <= 2**20


def test_a_limit_of_zero_turns_it_off(root, monkeypatch):
    monkeypatch.setenv("TEGULA_CACHE_MB", "0")
    use_the_cache()
    assert not root.exists()


def test_a_limit_that_is_no_number(monkeypatch):
    monkeypatch.setenv("TEGULA_CACHE_MB", "2G")
    with pytest.raises(tegula.ArgumentError, match="TEGULA_CACHE_MB is `2G`"):
        use_the_cache()
