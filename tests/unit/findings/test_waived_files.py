"""A waiver covers the files that it names, and no others."""

import pytest

BROKEN = "f() { cudaMalloc(); }"


def waive(shop, *subjects):
    lines = (f"- {{rule: undefined-symbol, subject: {name}, reason: known}}" for name in subjects)
    shop.write("hetval.yaml", "\n".join(["waivers:", *lines]))


@pytest.mark.parametrize(("waived", "left"), [("liba.so", "libb.so"), ("libb.so", "liba.so")])
def test_one_cause_in_two_files_takes_a_waiver_for_each(shop, verdicts, waived, left):
    shop.library("liba.so", BROKEN)
    shop.library("libb.so", BROKEN)
    waive(shop, waived)
    assert verdicts() == [("error", "undefined-symbol", "liba.so")]
    (finding,) = verdicts.outcome.findings()
    assert finding["files"] == ["liba.so", "libb.so"]
    assert finding["evidence"][0] == f"not waived in {left}"
    waive(shop, waived, left)
    assert verdicts() == [("note", "undefined-symbol", "liba.so")]


def test_checking_part_of_the_policys_folder(shop, verdicts, monkeypatch):
    monkeypatch.chdir(shop.root)
    shop.library("lib/libok.so")
    shop.library("lib/libplugin.so", BROKEN)
    waive(shop, "lib/libplugin.so*")
    assert verdicts("lib/libok.so") == []
    for target in ("lib", "lib/libplugin.so"):
        assert verdicts(target) == [("note", "undefined-symbol", "libplugin.so")]
    shop.library("lib/libplugin.so")
    assert verdicts("lib") == [("error", "unused-waiver", "libplugin.so*")]
