from hypothesis import given
from hypothesis import strategies as st

from hetval.binary.gfortran_module import _parse

WORDS = st.text("aZ0_-@.", min_size=1, max_size=4).map(lambda word: (word, word))
STRINGS = st.from_regex(r"|[a( )]([a( )\n]|''){0,4}[a( )]", fullmatch=True).map(
    lambda text: (f"'{text}'", text)
)


def listed(items):
    return "(" + "\n".join(text for text, _ in items) + ")", [value for _, value in items]


@given(st.recursive(WORDS | STRINGS, lambda inner: st.lists(inner, max_size=4).map(listed)))
def test_any_tree_is_read_back(tree):
    text, value = tree
    assert _parse(f"() {text} ") == [[], value]
