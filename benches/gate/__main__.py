"""The gate's figures. Each command starts its own PostgreSQL, and prints its figures as JSON."""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "ports/python/src"), str(ROOT / "ports/gate")]


def main() -> int:
    import kills
    import pool
    import servers

    parser = argparse.ArgumentParser(prog="benches/gate", description=__doc__)
    parser.add_argument("figures", nargs="+", choices=["kills", "pool", "speed"])
    parser.add_argument("--kills", type=int, default=10_000, help="how many processes to kill")
    parser.add_argument("--acts", type=int, default=1_000_000, help="the acts of a full store")
    options = parser.parse_args()

    figures: dict[str, float] = {}
    (ROOT / "target").mkdir(exist_ok=True)
    with servers.postgres() as server, TemporaryDirectory(dir=ROOT / "target") as scratch:
        if "kills" in options.figures:
            figures |= kills.measure(options.kills, Path(scratch, "kills"), server.url())
        if "pool" in options.figures:
            server.clear()
            figures |= pool.measure(server)
        if "speed" in options.figures:
            import speed

            server.clear()
            figures |= speed.measure(options.acts, Path(scratch, "speed"), server)
    print(json.dumps(figures, indent=2))
    return any(figures.get(name) for name in (*kills.FAULTS, *pool.FAULTS))


sys.exit(main())
