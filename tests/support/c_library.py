"""Building the C library, and programs that use it.

Run from `tests/` as a module, this writes the header of the vectors' plans for the C tests again.
"""

import shutil
import subprocess
from pathlib import Path

import pytest

from hushbeat.firmware.header import header
from support import vectors

FOLDER = Path(__file__).parents[2] / "device" / "c"
PLANS = FOLDER / "tests" / "plans.h"


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program} on PATH")


def run(*command, **options):
    """Its output, once it has succeeded."""
    done = subprocess.run(list(map(str, command)), capture_output=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done


def make(target, build):
    require("make", "cc")
    done = run("make", "-s", "-C", FOLDER, target, f"BUILD={build}")
    output = (done.stdout + done.stderr).decode()
    assert "warning" not in output, output
    return output


def compile_program(output, *inputs):
    """Headers are found beside the output."""
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    run("cc", *strict, "-I", FOLDER / "include", "-I", output.parent, *inputs, "-o", output)
    return output


def plans_header():
    listed = "".join(f'    {{"{name}", &{name}_plan}},\n' for name in vectors.LOCKS)
    return "\n".join(
        [
            "/* The vectors' locks, kept here so that `make test` needs no Python. To write it "
            "again,\n * run `python -m support.c_library` in the project's tests/. */\n",
            *(header(vectors.lock_named(name), name) for name in vectors.LOCKS),
            "static const struct {\n    const char *name;\n    const hb_plan *plan;\n"
            f"}} plans[] = {{\n{listed}}};\n",
        ]
    )


if __name__ == "__main__":
    PLANS.write_text(plans_header(), encoding="ascii")
