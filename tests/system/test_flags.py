"""How a command's words are read."""

import pytest

SQL = """CREATE TABLE t (n INT);
CREATE VIEW a AS SELECT sum(n) s FROM t;
CREATE VIEW b AS SELECT count(*) c FROM t;"""


@pytest.mark.parametrize(
    "words",
    [
        "p.sql t.csv --view a --format csv",
        "--view=a p.sql --format=csv t.csv",
        "--format json --format csv --view a p.sql -",
        "p.sql -17.csv --view a --format csv",
        "--view a --format csv -- p.sql --help",
    ],
)
def test_flags_and_operands_mix_in_any_order(tally, words):
    tally.write("p.sql", SQL)
    for name in ["t.csv", "-17.csv", "--help"]:
        tally.write(name, "n\n3\n4\n")
    tally.env["POSIXLY_CORRECT"] = "1"
    assert tally("run", *words.split(), stdin="n\n3\n4\n").stdout == "s\n7\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run p.sql --fromat csv", 'there is no option "fromat"; did you mean --format?'),
        ("run p.sql --forma csv", 'there is no option "forma"; did you mean --format?'),
        ("run p.sql --zzzzzz=1", 'there is no option "zzzzzz"\n'),
        ("run p.sql -z", 'there is no option "z"\n'),
        ("run p.sql --format", "--format needs its FORMAT"),
        ("serve p.sql -X", "-X needs its NAME=VALUE"),
        ("check p.sql --explain=yes", "--explain takes no value"),
        ("check p.sql -Xa=1 -X b=2 q.sql", '"q.sql" is one argument too many'),
        ("check -X p.sql", "usage: tally check "),
    ],
)
def test_a_wrong_word_is_named(tally, words, message):
    assert message in tally(*words.split(), status=2).stderr


def test_help_wins_over_a_mistake(tally):
    assert "Usage: tally run " in tally("run", "--nonsense", "-h").stdout
