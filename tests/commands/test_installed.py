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


def wheel(folder):
    pip("wheel", ROOT, "--wheel-dir", folder)
    return next(folder.glob("hushbeat-*.whl"))


def git_url(_):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs_from_an_installed_copy(tmp_path, source):
    site = tmp_path / "site"
    pip("install", source(tmp_path), "--target", site)
    installed = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert all(name == "bin" or name.startswith("hushbeat") for name in installed)
    for name in (
        "hushbeat_schemas/vectors/device.json",
        "hushbeat_services/dashboard/static/index.html",
    ):
        assert (site / name).is_file()
    # Without `site`, Python finds the dependencies and not the editable checkout.
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(site), *libraries])}
    demo = ["demo", "--no-serve", "--devices", "100000", "--out", "out"]
    done = subprocess.run(
        [sys.executable, "-S", site / "bin" / "hushbeat", *demo],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "per device per day" in " ".join(done.stdout.split())
    assert {".toml", ".db", ".csv"} <= {path.suffix for path in (tmp_path / "out").iterdir()}
