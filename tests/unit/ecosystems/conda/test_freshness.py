import pytest

from hetval.ecosystems.conda.freshness import changed_files


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("# WORD\nbuild: {}", False),
        ("build:\n  number: 0  # WORD", False),
        ("build:\n  string: 'a'  # WORD", False),
        ("build:\n  script: |\n    make\n  # WORD\n  number: 0", False),
        ("build:\n  number: 0  # [WORD]", True),
        ("build:\n  script: 'echo # WORD'", True),
        ("build:\n  script:\n    - |\n      cat <<E\n      #define WORD\n      E", True),
        ("build:\n  script: >-  # note\n\n    echo a # WORD", True),
    ],
)
def test_only_a_comment_may_change(tmp_path, text, counts):
    (recipe := tmp_path / "meta.yaml").write_text(text.replace("WORD", "two"))
    shipped = {"meta.yaml": text.replace("WORD", "one").encode()}
    assert bool(list(changed_files(shipped, recipe))) == counts
