import re

from ncgt_jax.config.schema import SETTINGS


def test_help_opens_with_what_a_newcomer_needs_and_omits_nothing(run_command):
    result = run_command("train", "--help")
    flags = re.findall(r"^  --(\S+)", result.stdout, re.MULTILINE)
    settings = [flag.removeprefix("config.") for flag in flags if flag.startswith("config.")]
    assert flags[:2] == ["config", "workdir"] and settings[:2] == ["data.nodes", "data.edges"]
    assert {"data.label_column", "data.split_column", "task.kind"} <= set(settings[:19])
    assert sorted(settings) == sorted(SETTINGS)
