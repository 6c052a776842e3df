"""Other people's implementations of our protocols, as programs that are built on first use.

`python -m support.peers`, in tests/, builds those of tests/peers/ ahead of time.
"""

import shutil
import subprocess
import tempfile
import tomllib
from functools import cache
from pathlib import Path

import pytest

from support.caches import cached_folder

_PEERS = Path(__file__).parents[1] / "peers"


def build_crate(crate, profile):
    """The program of the crate in this folder, under Cargo's profile `release` or `dev`."""
    sources = [(crate / name).read_text() for name in ("Cargo.toml", "Cargo.lock", "src/main.rs")]
    name = tomllib.loads(sources[0])["package"]["name"]

    def fill(folder):
        if not shutil.which("cargo"):
            pytest.skip(f"needs Rust 1.89 or later (`cargo`), to build {name}")
        with tempfile.TemporaryDirectory(dir=folder) as target:
            _run(
                ["cargo", "build", "--locked", "--profile", profile, "--target-dir", target], crate
            )
            (program,) = Path(target).glob(f"*/{name}")
            program.rename(folder / name)

    return cached_folder(name, "".join([profile, *sources]), fill) / name


@cache
def ohttp_client():
    """The command of a client made of the crates `ohttp` and `bhttp`."""
    return [build_crate(_PEERS / "ohttp_crate", "dev")]


@cache
def privacy_pass_client():
    """The command of a client made of `@cloudflare/privacypass-ts`."""
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("needs Node.js 20 or later, and npm")
    names = ("package.json", "package-lock.json", "client.js")
    sources = [_PEERS / "privacy_pass" / name for name in names]

    def fill(folder):
        for source in sources:
            shutil.copy(source, folder)
        _run(["npm", "ci", "--ignore-scripts", "--omit=optional", "--no-audit"], folder)

    folder = cached_folder("privacy-pass-peer", "".join(map(Path.read_text, sources)), fill)
    return ["node", folder / "client.js"]


def _run(command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


if __name__ == "__main__":
    print(*privacy_pass_client(), *ohttp_client())
