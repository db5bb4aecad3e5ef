import errno
import os
import shutil
import subprocess
import sys

import pytest
from orbax.checkpoint import v1 as ocp

from ncgt_jax import NcgtError, fit, load
from ncgt_jax.runs import checkpoints


@pytest.fixture
def workdir(tiny_run, tmp_path):
    return shutil.copytree(tiny_run, tmp_path / "run")


@pytest.mark.parametrize("name", ["Project [2026]", "a\\b", "**new**"])
def test_any_folder_can_hold_a_run(name, tiny_graph, tiny_config, tiny_run, tmp_path):
    expected = load(tiny_run).predict()
    model = fit(tiny_graph, tiny_config, workdir=tmp_path / name / "trained")
    model.save(tmp_path / name / name)
    for run in "trained", name:
        assert load(tmp_path / name / run).predict().equals(expected)
    assert [each.name for each in tmp_path.iterdir()] == [name]


def test_a_run_that_was_never_merged_opens(workdir, tiny_run):
    (state,) = workdir.glob("checkpoints/*/state")
    (state / "manifest.ocdbt").unlink()
    (state.parent / "checksums.json").unlink()
    shutil.rmtree(state / "d")
    assert load(workdir).predict().equals(load(tiny_run).predict())


def test_a_save_that_reads_back_wrong_keeps_the_one_before(workdir, monkeypatch):
    folder, real = workdir / "checkpoints", ocp.save
    (before,), snapshot = folder.iterdir(), checkpoints.restore(folder)

    def faulty(path, tree, **options):
        real(path, tree | {"best": {"seeds": tree["best"]["seeds"]}}, **options)

    monkeypatch.setattr(ocp, "save", faulty)
    with pytest.raises(NcgtError, match="does not read back"):
        checkpoints.save(folder, snapshot)
    assert list(folder.iterdir()) == [before]


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (OSError(errno.EMFILE, "no"), errno.EMFILE),
        (ValueError("PERMISSION_DENIED: Failed to open [os_error_code='13']"), errno.EACCES),
        (MemoryError(), errno.ENOMEM),
    ],
)
def test_a_system_error_is_not_called_damage(error, code, workdir, monkeypatch):
    def failing(path):
        raise RuntimeError("Failed to load") from error

    monkeypatch.setattr(ocp, "load", failing)
    with pytest.raises(NcgtError, match=os.strerror(code)) as caught:
        load(workdir)
    assert "damaged" not in str(caught.value) and "delete" not in str(caught.value)


LOAD_EACH = """
import sys, ncgt_jax
for run in sys.argv[1:]:
    try:
        ncgt_jax.load(run)
    except ncgt_jax.NcgtError as error:
        print(error)
"""


def test_damage_is_one_line(tiny_run, tmp_path):
    runs = []
    for damage in (lambda data: data[: len(data) // 2], lambda data: bytes(len(data))):
        for pattern in "**/*", "*/state/ocdbt.process_0/d/*":
            runs.append(shutil.copytree(tiny_run, tmp_path / str(len(runs))))
            for path in (runs[-1] / "checkpoints").glob(pattern):
                if path.is_file():
                    path.write_bytes(damage(path.read_bytes()))
    done = subprocess.run([sys.executable, "-c", LOAD_EACH, *runs], capture_output=True, text=True)
    assert done.stderr == ""
    assert ["is damaged: a file" in line for line in done.stdout.splitlines()] == [True] * len(runs)
