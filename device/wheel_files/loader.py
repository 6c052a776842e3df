"""Installed as `hushbeat_device.py`, which replaces itself with the package of that name.

The device's wheel keeps its packages in a private folder. That folder goes last on the path, so
that wherever the full `hushbeat` distribution is installed too, all packages come from it.
"""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

_private = str(Path(__file__).with_name("_hushbeat_device"))
if _private not in sys.path:  # after `pip install --target`, where no .pth file is read
    sys.path.append(_private)

_candidates = (Path(folder, __name__, "__init__.py") for folder in sys.path)
_spec = spec_from_file_location(__name__, next(filter(Path.is_file, _candidates)))
sys.modules[__name__] = module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[__name__])
