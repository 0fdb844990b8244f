"""Names kept as one text answer as a list of them would."""

from hypothesis import given
from hypothesis import strategies as st

from hetval.model.names import Names

WORDS = st.text("ab_.\né", max_size=4)
PARTS = WORDS.filter(bool)


@given(st.lists(WORDS), WORDS, PARTS, PARTS)
def test_against_a_list(words, word, part, other):
    names = Names.of(words)
    assert list(names) == words
    assert (word in names) == (word in words)
    assert names.starting(part, other) == [w for w in words if w.startswith((part, other))]
    assert names.holding(part) == [w for w in words if part in w]
    assert names.holding(f"{part}\0") == [w for w in words if w.endswith(part)]
