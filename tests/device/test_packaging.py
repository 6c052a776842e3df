"""The device installs alone, and beside the full distribution.

Each test has a new virtual environment. The libraries that a wheel declares are linked into it
from this one, so that nothing is downloaded.
"""

import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

import hushbeat
from hushbeat_privacy.admission.keys import GatewayKey
from hushbeat_privacy.derive import derive
from hushbeat_privacy.traits.people import Sample
from support.examples import EXAMPLE_PLANS, copy_with_keys
from support.secure import KEYS

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
IMPORT = "from hushbeat_device import Device, Lock, Status, UserError, load_lock"
SAME_CLASSES = """
import hushbeat_device, hushbeat, hushbeat_core
assert hushbeat.Device is hushbeat_device.Device and hushbeat.DeviceStatus is hushbeat_device.Status
assert "_hushbeat_device" not in hushbeat_device.__file__ + hushbeat_core.__file__
"""
ANSWER_EVERY_QUESTION = f"""
import sys
from importlib.util import find_spec
{IMPORT}
assert not any(map(find_spec, ["apache_beam", "scipy", "pyarrow", "opendp", "hushbeat"]))
for path in sys.argv[1:]:
    lock = load_lock(path)
    start, time = 1_772_323_200, lock.plan.time
    cohort, unanswered = lock.plan.cohorts[0], set(range(len(lock.questions)))
    options = dict(max_epsilon_per_day=1e9, since=start, zone="Europe/Berlin")
    if lock.plan.secure:
        options["aggregators"] = {tuple(KEYS.values())}
    try:
        device = Device(lock, cohort, path + ".ledger", **options)
    except UserError as error:
        assert lock.plan.secure and not find_spec("cryptography")
        sys.exit(str(error))
    device.set_attribute("age", 40)
    for now in range(start, start + 100_000 * time.window, time.window):
        for signal in device.signals:
            device.record_signal(signal, now, 70 + now % 61)
        for report in device.reports(now + time.window):
            unanswered.discard(report[4])
            device.acknowledge(report)
        if not unanswered:
            break
    assert not unanswered and device.status(now + time.window) == Status("active")
"""
PIN_A_KEY = """
import sys
from hushbeat_device import Device, Sender, load_lock
lock, url = load_lock(sys.argv[1]), "https://relay.example"
device = Device(lock, lock.plan.cohorts[0], sys.argv[2], max_epsilon_per_day=1e9)
Sender(device, ohttp_relay=url, gateway_key=sys.argv[3], issuer=url, jwt=str)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def pip(*arguments):
    run(sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check", *arguments)


def build(source, folder):
    pip("wheel", source, "--no-deps", "--no-build-isolation", "--no-index", "--wheel-dir", folder)
    (wheel,) = folder.glob("*.whl")
    return wheel


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    return build(ROOT / "device", tmp_path_factory.mktemp("device"))


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return build(ROOT, tmp_path_factory.mktemp("full"))


def libraries_of(wheel, extra=""):
    """The installed distributions that a wheel requires, directly or not."""
    (own,) = metadata.distributions(path=[str(wheel)])
    found, waiting = {}, [(own, extra)]
    while waiting:
        distribution, extra = waiting.pop()
        for needed in map(Requirement, distribution.requires or ()):
            if needed.marker is None or needed.marker.evaluate({"extra": extra}):
                library = metadata.distribution(needed.name)
                for key in {(library.name, one) for one in ("", *needed.extras)} - found.keys():
                    found[key] = library
                    waiting.append((library, key[1]))
    return {library.name: library for library in found.values()}.values()


class Environment:
    def __init__(self, folder, wheel):
        venv.create(folder, symlinks=True)
        self.folder, self.interpreter = folder, folder / "bin" / "python"
        self.site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        self.link(libraries_of(wheel))

    def link(self, libraries):
        for library in libraries:
            paths = library.read_text("RECORD").splitlines()
            for name in {path.split(",")[0].split("/")[0] for path in paths}:
                if name != "__pycache__" and not (self.site / name).exists():
                    (self.site / name).symlink_to(library.locate_file(name))

    def pip(self, *arguments):
        pip("--python", self.interpreter, *arguments)

    def install(self, wheel, *options):
        self.pip("install", "--no-index", "--no-compile", wheel, *options)

    def python(self, code, *arguments):
        run(self.interpreter, "-I", "-c", code, *arguments)


def test_the_device_alone_is_small_and_answers_every_question_of_the_examples(tmp_path, device):
    alone = Environment(tmp_path / "venv", device)
    alone.install(device)
    files = [file.locate() for library in libraries_of(device) for file in library.files]
    files += (alone.site / "_hushbeat_device").rglob("*")
    assert sum(file.stat().st_size for file in files if file.is_file()) < 100e6
    local, secure = [], []
    for path in EXAMPLE_PLANS:
        plan = hushbeat.load_plan(copy_with_keys(path, tmp_path, KEYS))
        locks = secure if plan.secure else local
        # Tables that need no solving, and many reports a period, keep this quick.
        quick = {"mechanism": "randomized-response", "lifetime_epsilon": None}
        quick["reports_per_period"], people = min(24, plan.time.windows), None
        if plan.device.trait:
            quick, people = {}, Sample(np.array([[60.0], [80.0]]), np.arange(2) > 0, "people")
        plan = plan.model_copy(update={"device": plan.device.model_copy(update=quick)})
        locks.append(tmp_path / f"{path.stem}.lock.json")
        locks[-1].write_text(hushbeat.Lock.of(derive(plan, people)).text, encoding="utf-8")
    assert local and secure
    with pytest.raises(AssertionError, match=r'^Secure .* pip install "./device\[secure\]"'):
        alone.python(ANSWER_EVERY_QUESTION, *local, *secure)
    alone.link(libraries_of(device, "secure"))
    alone.python(ANSWER_EVERY_QUESTION, *secure)


def test_the_sender_needs_only_its_own_extra(tmp_path, device):
    alone = Environment(tmp_path / "venv", device)
    alone.install(device)
    alone.link(libraries_of(device, "sender"))
    lock = ROOT / "tests" / "compatibility" / "format-1" / "plan.lock.json"
    alone.python(PIN_A_KEY, lock, tmp_path / "ledger", str(GatewayKey.generate().public))


def test_the_wheels_have_one_version_and_no_file_in_common(device, full):
    assert device.name.split("-")[1] == full.name.split("-")[1]
    with zipfile.ZipFile(device) as one, zipfile.ZipFile(full) as other:
        assert not set(one.namelist()) & set(other.namelist())


def test_the_two_share_an_environment_and_either_outlives_the_other(tmp_path, device, full):
    both = Environment(tmp_path, full)
    both.install(device, full, "--no-deps")
    both.pip("check")
    both.python(SAME_CLASSES)
    both.pip("uninstall", "--yes", "hushbeat-device")
    both.python(SAME_CLASSES)
    both.install(device, "--no-deps")
    both.pip("uninstall", "--yes", "hushbeat")
    both.python(IMPORT)


def test_the_device_installs_from_git_into_a_target_folder(tmp_path, device, full):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    wheel = build(f"git+{ROOT.as_uri()}#subdirectory=device", tmp_path / "wheel")
    bare, targets = Environment(tmp_path / "venv", device), [tmp_path / "device", tmp_path / "full"]
    bare.install(wheel, "--no-deps", "--target", targets[0])
    bare.install(full, "--no-deps", "--target", targets[1])
    on_path = "import sys; sys.path[:0] = sys.argv[1:]\n"
    bare.python(on_path + IMPORT, targets[0])
    bare.python(on_path + SAME_CLASSES, *targets)
