"""The example plans, ready to load."""

import re
from pathlib import Path

EXAMPLE_PLANS = sorted((Path(__file__).parents[2] / "examples" / "plans").glob("*.toml"))


def copy_with_keys(example, folder, keys):
    """A secure example holds no keys, and does not load until it is given some."""
    text = example.read_text(encoding="utf-8")
    for name in ("leader_key", "helper_key"):
        text = re.sub(rf"(?m)^{name} = .*", f'{name} = "{keys[name]}"', text)
    copy = folder / example.name
    copy.write_text(text, encoding="utf-8")
    return copy
