"""The project works when installed outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def pip(*arguments):
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), *options], check=True)


def install(source, site):
    pip("install", source, "--no-compile", "--target", site)
    installed = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert all(name == "bin" or name.startswith("hushbeat") for name in installed)
    for name in (
        "hushbeat_schemas/vectors/device.json",
        "hushbeat_services/dashboard/static/index.html",
    ):
        assert (site / name).is_file()


def run(site, *arguments):
    # Without `site`, Python finds the dependencies and not the editable checkout.
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    done = subprocess.run(
        [sys.executable, "-S", site / "bin" / "hushbeat", *arguments],
        cwd=site.parent,
        env={**os.environ, "PYTHONPATH": os.pathsep.join([str(site), *libraries])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return " ".join(done.stdout.split())


def test_the_demo_runs_from_an_installed_wheel(tmp_path):
    pip("wheel", ROOT, "--wheel-dir", tmp_path)
    install(next(tmp_path.glob("hushbeat-*.whl")), tmp_path / "site")
    said = run(tmp_path / "site", "demo", "--no-serve", "--devices", "20000", "--out", "out")
    assert "per device per day" in said
    assert {".toml", ".db", ".csv"} <= {path.suffix for path in (tmp_path / "out").iterdir()}


def test_it_installs_from_a_git_url(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    install(f"git+{ROOT.as_uri()}", tmp_path / "site")
    assert "simulate" in run(tmp_path / "site", "--help")
