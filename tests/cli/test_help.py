import re

import pytest
from doc_examples import unburst_commands

from unburst.cli import main
from unburst.cli.parser import make_parser


@pytest.fixture
def help_of(capsys):
    def help_of(*command):
        with pytest.raises(SystemExit, match="0"):
            make_parser().parse_args([*command, "--help"])
        return capsys.readouterr().out

    return help_of


def test_each_command_has_examples_that_parse(help_of):
    commands = re.findall(r"^    (\w+)  ", help_of(), re.M)
    assert {"train", "verify"} < {*commands}
    for command in [[], *([each] for each in commands)]:
        examples = unburst_commands(help_of(*command).partition("\nexample")[2])
        assert examples, command
        for words in examples:
            assert make_parser().parse_args(words).run.__name__ == (command or words)[0]


def test_the_bare_command_gives_the_help(help_of, capsys):
    expected = help_of()
    with pytest.raises(SystemExit):
        main([])
    assert capsys.readouterr().out == expected
