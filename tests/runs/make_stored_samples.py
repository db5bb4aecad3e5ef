"""Stores tiny samples of today's formats in tests/stored/VERSION. Run it when a format changes.

The samples of earlier versions are never written again.
"""

import contextlib
import dataclasses
import os
import shutil
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]


def main():
    sys.path.insert(0, str(TESTS))
    import shop
    import synthetic

    from ncgt_jax import Config, fit, forecast, from_database, from_links, load_config, load_graph
    from ncgt_jax.errors import Interrupted
    from ncgt_jax.runs.folder import RunFolder
    from ncgt_jax.storage import write_json

    (folder := TESTS / "stored" / sys.argv[1]).mkdir()
    os.chdir(folder)  # Relative paths let the samples be opened from any checkout.
    synthetic.write_tiny(Path())
    write_json(Path("defaults.json"), dataclasses.asdict(Config()))
    graph, small = load_graph(load_config("tiny.py").data), {"trees": {"rounds": 3, "leaves": 4}}
    blend = load_config("auto").updated(synthetic.BLEND_SETTINGS | small)
    rows = load_config("auto").updated(shop.ROW_SETTINGS | small)
    links = load_config("links").updated(synthetic.TIMED_LINK_SETTINGS | small)
    question = {"events": "orders", "measure": "sum:amount", "horizon": "60d"}
    models = {
        "trees": fit(graph, load_config("quick").updated(small), workdir="trees"),
        "blend": fit(graph, blend, workdir="blend"),
        "database": forecast(
            from_database(shop.shop_tables(30)),
            "customers",
            **question,
            config=rows,
            workdir="database",
        ),
        "timed_links": fit(from_links(synthetic.timed_links()), links, workdir="timed_links"),
    }
    for name, model in models.items():
        said = (
            model.suggest(top=2) if "links" in name else model.predict(embeddings=name != "trees")
        )
        said.to_csv(f"{name}.csv", index=False, float_format="%.6g")
    sweep = "ncgt_jax.sweep --config=tiny.py --grid=context.m=2,3 --workdir=sweep"
    subprocess.run([sys.executable, "-m", *sweep.split()], check=True)

    def save_and_stop(folder, snapshot, save=RunFolder.save):
        save(folder, snapshot)
        raise Interrupted("Stopped.")

    RunFolder.save = save_and_stop
    with contextlib.suppress(Interrupted):
        fit(graph, blend.updated({"runtime.checkpoint_seconds": 0}), workdir="interrupted")
    for pattern in "sweep/results.*", "**/*.png", "**/.lock":
        for path in Path().glob(pattern):
            path.unlink()
    shutil.rmtree("sweep/.locks")
    for path in Path().glob("**/commit_success.txt"):
        path.write_text("")  # Orbax notes the absolute path in it, and never reads that back.


if __name__ == "__main__":
    main()
