"""The example plans, ready to load."""

from pathlib import Path

from hushbeat_privacy.trust_models import PLACEHOLDER_KEYS

EXAMPLE_PLANS = sorted((Path(__file__).parents[2] / "examples" / "plans").glob("*.toml"))


def copy_with_keys(example, folder, keys):
    """A secure example holds no keys, and does not load until it is given some."""
    text = example.read_text(encoding="utf-8")
    for name, placeholder in PLACEHOLDER_KEYS:
        text = text.replace(placeholder, keys[name])
    copy = folder / example.name
    copy.write_text(text, encoding="utf-8")
    return copy
