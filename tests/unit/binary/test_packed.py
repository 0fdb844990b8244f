"""An archive of another kind is never passed."""

import pytest

# A .deb is an `ar` archive, as a static library is.
MAKE = {
    "x.deb": "echo 2.0 >debian-binary; tar czf data.tar.gz *.so; ar rc x.deb debian* data*",
    "x.rpm": r"printf '\355\253\356\333\3\0' >x.rpm; cat libx.so >>x.rpm",
    "x.tar.gz": "tar czf x.tar.gz libx.so",
}


@pytest.mark.parametrize("name", MAKE)
def test_it_is_refused_or_listed(name, shop, hetval):
    shop.library("libx.so")
    shop.run(f"{MAKE[name]}; rm -f debian-binary data*")
    archive = shop.root / name
    beside = hetval("check", shop.root)
    assert [item["subject"] for item in beside.json["unchecked"] if "it is a" in item["why"]] == [
        name
    ]
    assert beside.status == (0 if name.endswith(".gz") else 3)
    for target in (archive, shop.write("libmesh.a", archive.read_bytes())):
        assert hetval("check", target).status == hetval("diff", target, target).status == 2


def test_shared_libraries_packed_by_ar_are_no_static_library(shop, hetval):
    shop.library("libx.so")
    shop.run("ar rc libx.a libx.so")
    assert hetval("check", shop.root / "libx.a").status == 2
