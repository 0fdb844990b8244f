"""What the walk is sure of is what bash does, whatever the variables that it doesn't know."""

import random
import subprocess

import pytest

from hetval.analysis.shell_path import Walk
from hetval.analysis.shell_syntax import UNKNOWN

KNOWN = {"v": "12.9", "p": "linux-64", "e": ""}
WORDS = [
    *("$v", '"${v}"', "${v%%.*}", "${v#*.}", "${v%.*}", "${v//./}", "${v:0:2}", "$p", '"$e"'),
    *('"$a"', '"${b:-none}"', '"${n+set}"', '"${e:+x}"', '"$u"', '"${u:-12}"', '"$(echo 12)"'),
    *("12", "13", "12.9", "'12.*'", '"$a 8.0"', '"$b;$v"', "none"),
]
PATTERNS = ["12.*", "12.[89]", '"12."*', '"12.*"', "1?", "13*", "linux-*", "none", "*", '"$a"']


def draw_test(pick):
    word, other = pick(WORDS), pick(WORDS)
    return pick(
        [
            f"{word} {pick(['==', '!='])} {pick(PATTERNS)}",
            f"{pick(['-z', '-n', '! -z'])} {word}",
            f"{word} {pick(['-ge', '-lt', '>', '='])} {other}",
            f"{word} =~ " + pick([r"^12\.", "^1.$", "^(12|13)"]),
            f"-v {pick('abnuv')}",
        ]
    )


def draw_condition(pick):
    one, two, joint = draw_test(pick), draw_test(pick), pick(["&&", "||"])
    old = f"[ {pick(WORDS)} {pick(['=', '!='])} {pick(WORDS)} ]"
    both = [f"[[ {one} {joint} {two} ]]", f"[[ {one} ]] {joint} {old}"]
    return pick([f"[[ {one} ]]", f"! [[ {one} ]]", old, "(( u > 12 ))", *both])


def draw(chance, depth):
    pick = chance.choice
    simple = [f"{pick(['', 'export '])}{pick('ab')}{pick(['=', '+='])}{pick(WORDS)}"] * 4
    simple += [f"echo {chance.randrange(10**9)} {pick(WORDS)}"] * 4 + ["unset a"]
    if not depth:
        return pick(simple)
    a, b, c = (draw(chance, chance.randrange(depth)) for _ in range(3))
    one, two, end = draw_condition(pick), draw_condition(pick), pick([";;", ";;", ";;", ";&"])
    return pick(
        [
            f"{a}\n{b}; {c}",
            f"if {one}; then\n{a}\nelif {two}\nthen {b}; else\n{c}\nfi",
            f"case {pick(WORDS)} in\n{pick(PATTERNS)}|13) {a}{end}\n({pick(PATTERNS)})\n{b}\nesac",
            f"case {pick(WORDS)} in {pick(PATTERNS)}) {a};; *) {b};; esac",
            f"{one} && {pick(simple)} ||\n{pick(simple)}",
            f"{one} || {{ {a}; }}",
            f"{one} && exit 0",
            f"( {a} ); {b}",
            f"for i in 1 2; do {a}; {b}; done",
            f"f{depth}() {{ {a}; }}; {b}; f{depth}",
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_generated_scripts_against_bash(seed):
    chance, decided = random.Random(seed), 0
    for _ in range(40):
        script = "\n".join(draw(chance, 3) for _ in range(4)) + '\necho 0 "$a" "$b"'
        walk = Walk((KNOWN | {"u": UNKNOWN}).get, {"s": script})
        steps = [step for step in walk.steps("s") if step.words[0] == "echo"]
        sure = [
            " ".join(s.words[1:]) for s in steps if s.certain and UNKNOWN not in "".join(s.words)
        ]
        decided += len(sure)
        for value in ({}, {"u": "12"}, {"u": "13"}):
            run = subprocess.run(["bash", "-c", script], env=KNOWN | value, capture_output=True)
            lines = [line.split() for line in run.stdout.decode().splitlines()]
            assert [text for text in sure if text.split() not in lines] == [], script
            assert {line[0] for line in lines} <= {step.words[1] for step in steps}, script
    assert decided > 10


def test_no_text_stops_the_walk():
    chance = random.Random(0)
    pieces = "if then elif else fi case in esac ;; ( ) { } [[ ]] [ ] && || | ! $ ${ \" ' \\ a= a"
    pieces = [*pieces.split(), "\n", "function", "for", "()", "s", "source", "exit", "=~", "test"]
    for _ in range(2000):
        text = "".join(chance.choice(pieces) + chance.choice(["", " ", " "]) for _ in range(14))
        assert all(step.words for step in Walk(KNOWN.get, {"s": text}).steps("s"))
