"""What every command does with its options."""

import click
import pytest
from click.testing import CliRunner

from detector.cli import main


def refusal(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 2, result.output
    return result.stderr


@pytest.mark.parametrize("command", main.commands)
def test_no_option_drops_a_value_in_silence(command):
    for option in main.commands[command].params:
        if isinstance(option, click.Option) and not option.multiple:
            name = option.opts[0]
            if option.secondary_opts:
                assert "contradict" in refusal(command, name, option.secondary_opts[0])
            elif not option.is_flag:
                assert f"{name} takes one value" in refusal(command, name, "1", f"{name}=2")


def test_a_value_that_is_only_repeated_is_honoured():
    assert "give FILE" in refusal("run", "--slim", "--slim", "--seed", "1", "--seed", "1")


def test_several_values_in_a_file_or_for_one_topic_are_refused(tmp_path):
    (config := tmp_path / "detector.toml").write_text('model = ["a", "b"]')
    assert "gives model several values" in refusal("run", "--config", config)
    assert "several names" in refusal("check", "--bootstrap", "x", "--topic", "benign=a", "--topic", "benign=b")
