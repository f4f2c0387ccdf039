"""`mistaken_port.py SRC FILE OLD NEW` serves the Python port in SRC, with OLD as NEW in FILE."""

import runpy
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

folder, file, old, new = sys.argv[1:]
edited = Path(folder, "proofrail_port", file)
source = edited.read_text(encoding="utf-8")
if source.count(old) != 1:
    sys.exit(f"{file} must have this exactly once: {old}")
get_sound_code = SourceFileLoader.get_code


def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
    if Path(loader.path) == edited:
        return compile(source.replace(old, new), edited, "exec")
    return get_sound_code(loader, name)


SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
# A fork server may have imported the sound port.
for module in [name for name in sys.modules if name.startswith("proofrail_port")]:
    del sys.modules[module]
sys.path[0], sys.argv[1:] = folder, []
runpy.run_module("proofrail_port", run_name="__main__")
