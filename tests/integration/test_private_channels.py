"""Channels behind a login, a mirror or a bad network. Every server is the test's own."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote_plus

import pytest
import rattler.index

import hetval as api
from hetval import logins
from hetval.cache import cache_dir
from hetval.ecosystems.conda import package, pinned
from hetval.ecosystems.conda.conda_build import CondaBuild
from hetval.ecosystems.conda.network import Network
from hetval.ecosystems.conda.rattler_build import RattlerBuild
from hetval.report import FORMATS
from tests.support.packages import index_channel, make_package
from tests.support.project import empty_cache, listed, reasons
from tests.support.recipes import write
from tests.support.server import PASSWORD, TOKEN

RECIPES = {
    "meta.yaml": """
        package: {name: app, version: "1"}
        build: {script: 'cp "$PREFIX/share/base.txt" "$PREFIX/share/app.txt"'}
        requirements: {host: [base], run: [base]}
        test: {commands: ['test -f "$PREFIX/share/app.txt"']}
        """,
    "recipe.yaml": """
        package: {name: app, version: "1"}
        build: {script: 'cp "$PREFIX/share/base.txt" "$PREFIX/share/app.txt"'}
        requirements: {host: [base], run: [base]}
        tests: [{script: ['test -f "$PREFIX/share/app.txt"']}]
        """,
}


@pytest.fixture(scope="module")
def builders():
    return CondaBuild(), RattlerBuild()


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home and cache, in which a name can lead to no server but the test's."""
    monkeypatch.setenv("HETVAL_CACHE", str(empty_cache(tmp_path / "cache", ["tools"])))
    for name in list(os.environ):
        if name.startswith(
            ("CONDA", "NETRC", "RATTLER_", "BINSTAR", "XDG_", "no_proxy", "NO_PROXY")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv(
        "HOME", str(write(tmp_path / "home", {".condarc": "channel_alias: file:///none"}))
    )
    monkeypatch.setattr(logins, "_known", {})
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def site(home, serve, tmp_path):
    make_package(tmp_path / "www/site", "base", files={"share/base.txt": os.urandom(3000).hex()})
    index_channel(tmp_path / "www/site")
    return serve(tmp_path / "www")


def reached(result):
    """The package has no binary, so a check that gets it is incomplete for that reason alone."""
    return result.status == 3 and "Checked base 1.0 0." in result.json["summary"]


def leaks(*folders, secrets=(PASSWORD, TOKEN)):
    """The files that hold a secret, and the packages whose metadata does."""
    found = []
    for file in (f for folder in folders for f in folder.rglob("*") if f.is_file()):
        data = file.read_bytes()
        if file.suffix == ".conda":
            data += b"".join(stream.read() for stream in package._tar_streams(file, ("info",)))
        found += [file] * any(secret.encode() in data for secret in secrets)
    return found


def stores(site):
    """Each way to give a login: the kind of server, the files at home, and the channel."""
    plain, basic = f"{site.url}/site", {"BasicHTTP": {"username": "ci", "password": PASSWORD}}
    credentials = ".rattler/credentials.json"
    return {
        "url": ("basic", {}, f"http://ci:{PASSWORD}@{site.host}/site"),
        "token": ("token", {}, f"{site.url}/t/{TOKEN}/site/"),
        "netrc": ("basic", {".netrc": f"machine 127.0.0.1 login ci password {PASSWORD}\n"}, plain),
        "default": (
            "basic",
            {".netrc": f'# ours\ndefault login ci password "{PASSWORD}"\n'},
            plain,
        ),
        "subdir": ("token", {}, f"{site.url}/t/{TOKEN}/site/linux-64"),
        "rattler": ("basic", {credentials: json.dumps({"127.0.0.1": basic})}, plain),
        "bearer": (
            "bearer",
            {credentials: json.dumps({"127.0.0.1": {"BearerToken": TOKEN}})},
            plain,
        ),
        "anaconda": ("token", {f".config/binstar/{quote_plus(site.url)}.token": TOKEN}, plain),
        "alias": ("token", {".condarc": f"channel_alias: {site.url}/t/{TOKEN}"}, "site"),
        "custom": (
            "basic",
            {".condarc": f"custom_channels: {{site: 'http://ci:$SECRET@{site.host}'}}"},
            "site",
        ),
    }


@pytest.fixture
def log_in(site, home, monkeypatch):
    def by(way):
        monkeypatch.setenv("SECRET", PASSWORD)
        site.login, files, channel = stores(site)[way]
        write(home, files)
        return channel

    return by


@pytest.mark.parametrize(
    "way",
    [
        "url",
        "token",
        "netrc",
        "default",
        "subdir",
        "rattler",
        "bearer",
        "anaconda",
        "alias",
        "custom",
    ],
)
def test_each_kind_of_login_works_and_is_not_written(hetval, log_in, way, tmp_path):
    result = hetval("check", "base", "-c", log_in(way))
    assert reached(result), result
    assert not leaks(tmp_path / "cache")


@pytest.mark.parametrize("typed", ["p%40ss%2F%23%20%3C%22", 'p@ss/# <"'])
def test_a_password_may_hold_any_character(hetval, site, typed, tmp_path):
    site.login, site.password = "basic", 'p@ss/# <"'
    result = hetval(
        "check", f"http://ci:{typed}@{site.host}/site::base", "-c", index_channel(tmp_path / "none")
    )
    assert reached(result) and "ss/" not in result.out + result.err
    assert not leaks(tmp_path / "cache", secrets=["ss/#", "ss%2F"])


def test_a_mistake_is_told_without_the_secret(hetval, site, home):
    write(home, {".condarc": f"proxy_servers: {{http: 'http://ci:{PASSWORD}#@{site.host}'}}"})
    for option in ("--channel", "--chanel"):
        result = hetval("check", "base", option, f"http://ci:{PASSWORD}@{site.host}/site")
        assert result.status == 2 and PASSWORD not in result.err


@pytest.mark.parametrize(("times", "verdict"), [(1, "pass"), (9, "incomplete")])
def test_a_download_of_rattler_builds_that_stalls(
    builders, hetval, site, tmp_path, monkeypatch, times, verdict
):
    assert reached(hetval("check", "base", "-c", f"{site.url}/site"))
    monkeypatch.setenv("CONDA_REMOTE_READ_TIMEOUT_SECS", "1.5")
    site.fault, site.times = "stall", times
    write(
        tmp_path / "recipe", {"recipe.yaml": RECIPES["recipe.yaml"].replace("'cp", "'sleep 4; cp")}
    )
    assert hetval("validate", "recipe", "-c", f"{site.url}/site").json["verdict"] == verdict


@pytest.mark.parametrize("format", FORMATS)
def test_a_refused_login_is_told_without_the_secret(hetval, site, format):
    site.login = "bearer"
    for url in (f"http://ci:{PASSWORD}@{site.host}/site", f"{site.url}/t/{TOKEN}/site"):
        result = hetval("check", f"{url}::base", "-c", url, format=format)
        assert result.status == 3 and "give its login" in " ".join(result.out.split())
        assert PASSWORD not in result.out + result.err and TOKEN not in result.out + result.err


def test_the_api_gives_no_secret_back(site):
    url = f"http://ci:{PASSWORD}@{site.host}/site"
    with pytest.raises(api.InputError) as caught:
        api.check(f"{url}::absent", channels=url)
    assert PASSWORD not in str(caught.value)
    with pytest.raises(api.InputError, match="different logins"):
        api.check("base", channels=[url, f"http://other:x@{site.host}/more"])


@pytest.mark.parametrize(
    ("file", "way"),
    [("meta.yaml", "url"), ("recipe.yaml", "url"), ("recipe.yaml", "anaconda")],
)
def test_a_release_from_a_private_channel(builders, hetval, site, log_in, file, way, tmp_path):
    write(tmp_path / "recipe", {file: RECIPES[file]})
    words = ["validate", "recipe", "-c", (url := log_in(way)), "--against", url, "--out", "run"]
    assert hetval(*words).status == 0
    assert hetval("publish", "run", "--to", "www/site", "-c", url).status == 0
    assert len(listed(tmp_path / "www/site")) == 2
    assert not leaks(tmp_path / "cache", tmp_path / "run", tmp_path / "www")
    (built,) = (tmp_path / "www").rglob("app-*.conda")
    about = package.read_json(built, "about.json")
    assert about["channels"] == [f"{site.url}/site"] and str(tmp_path) not in str(about)
    site.asked.clear()
    assert hetval(*words, "--offline").json["variants"][0]["cached"] and not site.asked


def test_conda_build_gets_the_login_when_it_solves_for_itself(
    builders, hetval, log_in, tmp_path, monkeypatch
):
    nothing = index_channel(tmp_path / "nothing")
    monkeypatch.setattr(pinned, "pinned_channel", lambda *_: nothing)
    write(tmp_path / "recipe", {"meta.yaml": RECIPES["meta.yaml"]})
    result = hetval("validate", "recipe", "-c", log_in("rattler"), "--skip-tests", "--out", "run")
    assert result.status == 0, result.out
    assert not leaks(tmp_path / "cache", tmp_path / "run")


@pytest.mark.parametrize("file", RECIPES)
def test_a_login_in_the_variant_file_reaches_no_package(builders, hetval, log_in, file, tmp_path):
    split = (
        "package: {name: all, version: '1'}\noutputs:\n  - name: app\n    requirements: [base]\n"
    )
    variants = {"conda_build_config.yaml": f"channel_sources:\n- {log_in('url')}\n"}
    write(tmp_path / "recipe", {file: split if file == "meta.yaml" else RECIPES[file], **variants})
    result = hetval("validate", "recipe", "--out", "run")
    assert result.status == 0 and PASSWORD not in result.out + result.err
    assert not leaks(tmp_path / "cache", tmp_path / "run")


@pytest.mark.parametrize(
    "settings",
    [
        "channels: [URL/site]",
        "\ufeffchannels:\r\n  - site\r\n\r\nchannel_alias: URL/\r\n",
        "channels: [defaults]\ndefault_channels: [URL/site]",
        "channels: [ours]\ncustom_multichannels: {ours: [site]}\nchannel_alias: URL",
    ],
)
def test_condarc_says_where_the_channels_are(hetval, site, home, settings):
    (home / ".condarc").write_text(settings.replace("URL", site.url), "utf-8")
    assert reached(hetval("check", "base"))


def built_from(hetval, url, tmp_path):
    """The verdict of a run in which hetval and rattler-build both need this channel."""
    for name in ("repodata", "packages", "builds", "tests", "rattler-build"):
        shutil.rmtree(cache_dir(name))
    write(tmp_path / "recipe", {"recipe.yaml": RECIPES["recipe.yaml"]})
    return hetval("validate", "recipe", "-c", url, "--out", "run").json["verdict"]


def test_condarcs_proxy_is_used(builders, hetval, site, serve, home, tmp_path):
    direct = serve(tmp_path / "nothing")
    write(home, {".condarc": f"proxy_servers: {{http: '{site.url}'}}"})
    assert built_from(hetval, f"{direct.url}/site", tmp_path) == "pass" and not direct.asked


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_sites_own_certificate(builders, hetval, site, serve, home, tmp_path, monkeypatch):
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN="
    leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for command in (
        f"{request}ca -keyout ca.key -out ca.pem",
        f"{request}site -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key {leaf}",
    ):
        subprocess.run(command.split(), check=True, capture_output=True)
    url = serve(tmp_path / "www", ("site.pem", "site.key")).url + "/site"
    monkeypatch.setenv("SSL_CERT_FILE", os.environ.get("SSL_CERT_FILE", "/etc/ssl/cert.pem"))
    monkeypatch.setenv("CONDA_REMOTE_MAX_RETRIES", "0")
    assert "certificate" in reasons(hetval("check", "base", "-c", url).json)
    write(home, {".condarc": "ssl_verify: false"})
    assert reached(hetval("check", "base", "-c", url))
    assert built_from(hetval, url, tmp_path) in ("pass", "incomplete")  # by rattler-build's version
    write(home, {".condarc": f"ssl_verify: {tmp_path}/ca.pem"})
    assert built_from(hetval, url, tmp_path) == "pass"


@pytest.mark.parametrize("faulty", [".conda", "64/repodata.json"])
@pytest.mark.parametrize("fault", ["busy", "stall", "silent", "cut", "slow"])
def test_a_bad_transfer_is_tried_again(hetval, site, fault, faulty, monkeypatch):
    monkeypatch.setenv("CONDA_REMOTE_READ_TIMEOUT_SECS", "1.5")
    site.fault, site.faulty = fault, faulty
    result = hetval("check", "base", "-c", f"{site.url}/site")
    assert reached(result), reasons(result.json)
    (count,) = (n for path, n in site.asked.items() if path.endswith(faulty))
    assert count == 1 if fault == "slow" else count > 1


@pytest.mark.parametrize(
    ("fault", "faulty", "why"),
    [
        ("stall", ".conda", "nothing arrived"),
        ("silent", "64/repodata.json", "nothing arrived"),
        ("garbled", ".conda", "not the file that its channel lists"),
    ],
)
def test_a_transfer_that_never_works_ends(hetval, site, fault, faulty, why, monkeypatch):
    monkeypatch.setenv("CONDA_REMOTE_READ_TIMEOUT_SECS", "0.4")
    site.fault, site.faulty, site.times = fault, faulty, 99
    started, result = time.monotonic(), hetval("check", "base", "-c", f"{site.url}/site")
    assert result.status == 3 and why in reasons(result.json) and time.monotonic() - started < 60


@pytest.mark.parametrize("way", ["url", "token"])
def test_a_sharded_channel_is_asked_again(builders, hetval, site, log_in, way, tmp_path):
    asyncio.run(rattler.index.index_fs(tmp_path / "www/site", write_shards=True, force=True))
    for more in ([], [], ["--offline"]):
        assert reached(hetval("check", "base", "-c", log_in(way), *more))
    assert any("/shards/" in path for path in site.asked) == (way == "url")
    write(tmp_path / "recipe", {"recipe.yaml": RECIPES["recipe.yaml"]})
    assert hetval("validate", "recipe", "-c", log_in(way)).status == 0
    assert not leaks(tmp_path / "cache")


def test_offline_takes_only_what_is_cached(hetval, site):
    words = ["check", "base", "-c", f"{site.url}/site"]
    assert "without --offline" in reasons(hetval(*words, "--offline").json) and not site.asked
    assert reached(hetval(*words))
    site.asked.clear()
    assert reached(hetval(*words, "--offline")) and "CONDA_OFFLINE" not in os.environ
    shutil.rmtree(cache_dir("packages"))
    assert "without --offline" in reasons(hetval(*words, "--offline").json) and not site.asked


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.parametrize("text", ["", "\n", "{}"])
def test_an_empty_index_is_an_empty_channel(hetval, site, text, served, tmp_path):
    write(tmp_path / "www/new", {"noarch/repodata.json": text, "linux-64/repodata.json": text})
    new = f"{site.url}/new" if served else "www/new"
    assert reached(hetval("check", "base", "-c", new, "-c", f"{site.url}/site"))
    write(tmp_path / "www/site", {"noarch/repodata.json": text})
    os.utime("www/site/noarch/repodata.json", (time.time() + 5,) * 2)
    assert reached(hetval("check", "base", "-c", f"{site.url}/site" if served else "www/site"))


def test_a_slow_answer_from_a_folder(home):
    assert Network().ask(lambda _: asyncio.sleep(0.5, "late")) == "late"


def test_a_process_waits_for_the_thread_that_answered_it(site):
    """The thread is kept inside Python, as it is on a busy machine."""
    script = """if True:
        import asyncio, atexit, sys, threading, time
        inside, wake = [], asyncio.SelectorEventLoop._write_to_self
        atexit.register(lambda: print("inside:", len(inside)))
        def slowly(loop):
            inside.append(1)
            wake(loop)
            time.sleep(0.3 * isinstance(threading.current_thread(), threading._DummyThread))
            inside.pop()
        asyncio.SelectorEventLoop._write_to_self = slowly
        from hetval.cli.main import main
        sys.exit(main(["check", "absent", "-c", "www/site"]))
        """
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "inside: 0\n")


@pytest.mark.slow
def test_no_run_under_load_dies_of_a_signal(site):
    command = [sys.executable, "-m", "hetval", "check", "absent", "-c", "www/site"]
    with ThreadPoolExecutor(4 * os.cpu_count()) as pool:
        runs = pool.map(lambda _: subprocess.run(command, capture_output=True), range(1000))
        assert {(run.returncode, b"Traceback" in run.stderr) for run in runs} == {(2, False)}
