"""Hub names, against servers that these tests start on this machine."""

import os
import shutil
import ssl
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from conftest import Treadle
from loopback_hub import NAME, Hub, hash_of
from tiny_models import make_model

WEIGHTS = "model.safetensors"
NEEDED = ["config.json", "generation_config.json", WEIGHTS, "tokenizer.json", "tokenizer_config.json"]
UNNEEDED = {"README.md": b"#", "pytorch_model.bin": b"PK", "onnx/model.onnx": b"?", "model-Q4_K_M.gguf": b"GGUF"}
RUN = ("run", "-p", "Once", "-n", "8", "--temp", "0", "-t", "1", "-m")
StartHub = Callable[..., Hub]


def files_of(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@dataclass
class User:
    """Has a home of their own, and none of the variables of whoever runs the tests."""

    treadle: Treadle
    home: Path
    endpoint: str

    @property
    def repository(self) -> Path:
        return self.home / ".cache/huggingface/hub/models--owner--name"

    def options(self, **variables: object) -> dict[str, Any]:
        variables = {"HOME": self.home, "HF_ENDPOINT": self.endpoint} | variables
        return {"cwd": self.home, "env": {name: str(value) for name, value in variables.items()}}

    def run(self, name: object = NAME, **variables: object) -> str:
        done = self.treadle.attempt(*RUN, name, **self.options(**variables))
        assert done.returncode == 0, done.stderr
        return done.stdout

    def error(self, name: str = NAME, **variables: object) -> str:
        return self.treadle.error(*RUN, name, **self.options(**variables))

    def python(self, code: str, **variables: object) -> None:
        options = self.options(HF_HUB_DISABLE_TELEMETRY=1, **variables)
        subprocess.run([sys.executable, "-c", f"from huggingface_hub import *; {code}"], check=True, **options)


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return make_model(tmp_path_factory.mktemp("hub") / "model")


@pytest.fixture(scope="module")
def text(treadle: Treadle, model: Path) -> str:
    return treadle.run(*RUN, model)


@pytest.fixture
def start_hub(model: Path) -> Iterator[StartHub]:
    hubs: list[Hub] = []

    def start(tls: ssl.SSLContext | None = None) -> Hub:
        hubs.append(Hub(files_of(model) | UNNEEDED, tls))
        return hubs[-1]

    yield start
    for hub in hubs:
        hub.stop()


@pytest.fixture
def hub(start_hub: StartHub) -> Hub:
    return start_hub()


@pytest.fixture
def user(treadle: Treadle, hub: Hub, tmp_path: Path) -> User:
    return User(treadle, tmp_path, hub.url)


def test_only_what_is_needed_is_fetched_and_only_once(user: User, hub: Hub, text: str) -> None:
    done = user.treadle.attempt("tokenize", "-m", NAME, "-p", "a", **user.options())
    assert "Downloading owner/name/tokenizer.json" in done.stderr
    assert hub.fetched() == NEEDED[3:]
    assert user.run() == text
    assert hub.fetched() == NEEDED[:3]
    assert user.run() == text
    assert hub.fetched() == []


def test_shards_follow_their_index(user: User, hub: Hub, text: str) -> None:
    sharded = files_of(make_model(user.home / "sharded", shard="100KB"))
    hub.files = sharded | {"consolidated.safetensors": b"?"}
    assert user.run() == text
    assert hub.fetched() == sorted(sharded)


def test_a_model_that_cannot_run_is_refused_before_its_weights(user: User, hub: Hub) -> None:
    hub.files["config.json"] = b'{"model_type": "bert"}'
    assert "bert" in user.error()
    assert hub.fetched() == ["config.json"]


def test_the_cache_serves_without_a_network(user: User, hub: Hub, text: str) -> None:
    assert "has no copy" in user.error(HF_HUB_OFFLINE=1)
    assert hub.requests == []
    user.run()
    hub.requests.clear()
    assert user.run(HF_HUB_OFFLINE="True") == text
    assert hub.requests == []
    hub.listing = b"<html>Log in to this network</html>"
    assert user.run() == text
    hub.stop()
    assert user.run() == text
    assert "cached copy will not do" in user.error(f"{NAME}:Q4_K_M")


def test_an_update_replaces_the_model_only_when_it_is_whole(user: User, hub: Hub, text: str) -> None:
    user.run()
    newer = make_model(user.home / "newer", seed=1)
    hub.files, hub.commit, hub.token = files_of(newer), "b" * 40, "secret"
    assert "needs a token" in user.error()
    assert user.run(HF_HUB_OFFLINE=1) == text
    hub.fetched()
    assert user.run(HF_TOKEN="secret") == user.run(HF_HUB_OFFLINE=1) == user.run(newer) != text
    assert hub.fetched() == [WEIGHTS]


def test_unchanged_files_follow_to_a_new_commit(user: User, hub: Hub, text: str) -> None:
    user.run()
    hub.commit = "b" * 40
    hub.fetched()
    assert user.run() == user.run(HF_HUB_OFFLINE=1) == text
    assert (user.repository / "refs/main").read_text() == hub.commit
    assert hub.fetched() == []


def test_a_newer_tokenizer_alone_leaves_the_cached_model_whole(user: User, hub: Hub, text: str) -> None:
    user.run()
    hub.files, hub.commit = files_of(make_model(user.home / "newer", seed=1)), "b" * 40
    assert user.treadle.attempt("tokenize", "-m", NAME, "-p", "a", **user.options()).returncode == 0
    assert user.run(HF_HUB_OFFLINE=1) == text


def test_huggingface_hub_shares_the_cache(user: User, hub: Hub, text: str) -> None:
    download = f"[hf_hub_download('{NAME}', file) for file in {NEEDED}]"
    user.python(download)
    assert hub.fetched() == NEEDED
    assert user.run(HF_HUB_OFFLINE=1) == user.run() == text
    assert hub.fetched() == []

    def links() -> dict[Path, Path]:
        return {path: path.readlink() for path in user.repository.glob("snapshots/*/*")}

    theirs = links()
    shutil.rmtree(user.repository)
    user.run()
    assert links() == theirs
    user.python(f"{download}; assert not scan_cache_dir().warnings", HF_HUB_OFFLINE=1)


@pytest.mark.parametrize(
    ("variable", "cache"), [("XDG_CACHE_HOME", "huggingface/hub"), ("HF_HOME", "hub"), ("HF_HUB_CACHE", ".")]
)
def test_variables_move_the_cache(user: User, variable: str, cache: str) -> None:
    user.run(NAME, **{variable: "~/elsewhere"})
    assert (user.home / "elsewhere" / cache / "models--owner--name/refs/main").exists()


@pytest.mark.parametrize(("takes_ranges", "starts"), [(True, [0, 1000, 51000]), (False, [0, 1000, 50000])])
def test_a_broken_connection_is_resumed(user: User, hub: Hub, text: str, takes_ranges: bool, starts: list[int]) -> None:
    hub.cuts, hub.takes_ranges = [1000, 50000], takes_ranges
    assert user.run() == text
    assert [request.first_byte for request in hub.requests if request.file == WEIGHTS] == starts


def test_a_later_run_resumes(user: User, hub: Hub, text: str) -> None:
    hub.cuts = [1000, 0, 0, 0]
    assert f"cannot download {WEIGHTS}" in user.error()
    hub.requests.clear()
    assert user.run() == text
    assert [request.first_byte for request in hub.requests if request.file] == [1000]


def test_a_spoilt_part_is_fetched_again(user: User, hub: Hub, text: str) -> None:
    (user.repository / "blobs").mkdir(parents=True)
    (user.repository / f"blobs/{hash_of(WEIGHTS, hub.files[WEIGHTS])}.incomplete").write_bytes(b"wrong")
    assert user.run() == text
    assert [request.first_byte for request in hub.requests if request.file == WEIGHTS] == [5, 0]


@pytest.mark.parametrize("file", ["config.json", WEIGHTS])
def test_wrong_contents_never_enter_the_cache(user: User, hub: Hub, text: str, file: str) -> None:
    hub.served[file] = hub.files[file][:-1] + b"\7"
    assert "checksum" in user.error()
    hub.served[file] = hub.files[file] + b"more"
    assert "more than" in user.error()
    assert not (user.repository / "blobs" / hash_of(file, hub.files[file])).exists()
    hub.served.clear()
    assert user.run() == text


def test_two_processes_download_once(user: User, hub: Hub, text: str) -> None:
    def start() -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        return subprocess.Popen(user.treadle.command(*RUN, NAME), text=True, stdout=pipe, stderr=pipe, **user.options())

    hub.may_reply.clear()
    first = start()
    while first.poll() is None and WEIGHTS not in [request.file for request in hub.requests]:
        time.sleep(0.01)
    second = start()
    assert second.stderr is not None
    assert "Waiting for another process" in second.stderr.readline()
    hub.may_reply.set()
    assert first.communicate()[0] == second.communicate()[0] == text
    assert hub.fetched() == NEEDED


def test_the_token_goes_to_no_other_host(user: User, hub: Hub, start_hub: StartHub, text: str) -> None:
    storage = start_hub()
    storage.false_hash = "0" * 64  # Only the Hub's counts.
    hub.token, hub.storage, storage.cuts = "secret", storage.url, [1000]
    assert "has no access" in user.error(HF_TOKEN="wrong")
    (user.home / ".cache/huggingface").mkdir(parents=True)
    (user.home / ".cache/huggingface/token").write_text("secret\n")
    assert "needs a token" in user.error(HF_HUB_DISABLE_IMPLICIT_TOKEN=1)
    assert user.run() == text
    assert [(request.authorization, request.first_byte) for request in storage.requests] == [(None, 0), (None, 1000)]


def test_redirects_are_limited(user: User, hub: Hub) -> None:
    hub.storage = ""
    assert "more than 10 times" in user.error()
    hub.storage = user.home.as_uri()
    assert "not HTTPS" in user.error()


def test_https_is_verified_and_never_left(user: User, hub: Hub, start_hub: StartHub, text: str) -> None:
    key, certificate = user.home / "key.pem", user.home / "certificate.pem"
    request = "req -x509 -nodes -newkey ed25519 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    openssl = shutil.which("openssl", path=f"{sys.prefix}/bin{os.pathsep}{os.defpath}") or "openssl"
    subprocess.run([openssl, *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    secure = start_hub(tls)
    user.endpoint, secure.storage = secure.url, hub.url
    assert "certificate" in user.error()
    assert "not HTTPS" in user.error(SSL_CERT_FILE=certificate)
    assert hub.requests == []
    secure.storage = None
    assert user.run(REQUESTS_CA_BUNDLE=certificate) == text


def test_a_proxy_is_used(user: User, hub: Hub, start_hub: StartHub, text: str) -> None:
    proxy = start_hub()
    assert user.run(http_proxy=proxy.url) == text
    assert (hub.requests, proxy.fetched()) == ([], NEEDED)


def test_names_from_the_server_stay_in_the_cache(user: User, hub: Hub) -> None:
    outside = "../../../../../../escaped"
    hub.false_hash = outside
    assert "no checksum" in user.error()
    hub.commit, commit = outside, hub.commit
    assert "not a hash" in user.error()
    hub.commit, hub.false_hash = commit, None
    for name in (f"{outside}.gguf", str(user.home / "escaped.gguf")):
        hub.files = {name: b"GGUF"}
        assert "no GGUF" in user.error(f"{NAME}:{name}")
    assert hub.fetched() == []
    assert list(user.home.iterdir()) == []


SPLIT = [f"Q8_0/m-Q8_0-0000{part}-of-00002.gguf" for part in (1, 2)]
GGUF = ["m-Q4_K_M.gguf", "m-Q4_K_S.gguf", "m.q4_k.gguf", "m-BF16.gguf", "m #1-f16.gguf", "mmproj-f16.gguf", *SPLIT]
PTH = ["a-0.1B.pth", "a-0.4B.pth", "rwkv_vocab_v20230424.txt"]


@pytest.mark.parametrize(
    ("files", "choice", "fetched", "message"),
    [
        ([*GGUF, "config.json"], "", ["m-Q4_K_M.gguf"], "GGUF"),
        (GGUF, ":Q4_K", ["m.q4_k.gguf"], "GGUF"),
        (GGUF, ":F16", ["m #1-f16.gguf"], "GGUF"),
        (GGUF, ":q8_0", SPLIT, "GGUF"),
        (GGUF, ":m-BF16.gguf", ["m-BF16.gguf"], "GGUF"),
        (SPLIT, "", SPLIT, "GGUF"),
        (GGUF, ":Q2_K", [], "no file for Q2_K"),
        (["a-Q4_0.gguf", "b-Q4_0.gguf", "a-Q8_0.gguf"], ":Q4_0", [], "one of a-Q4_0.gguf, b-Q4_0.gguf"),
        (PTH, "", [], "several models"),
        (PTH, ":0.4B", PTH[1:], "PyTorch archive"),
    ],
)
def test_a_colon_chooses_the_file(
    user: User, hub: Hub, files: list[str], choice: str, fetched: list[str], message: str
) -> None:
    hub.files = {name: name.encode() for name in files}  # So the error that ends the run is the reader's.
    assert message in user.error(NAME + choice)
    assert hub.fetched() == fetched


def test_a_gguf_file_runs_by_its_type(user: User, hub: Hub, model: Path) -> None:
    file = user.home / "m-F16.gguf"
    user.treadle.run("export", "-m", model, "-o", file, "--type", "f16")
    hub.files[f"gguf/{file.name}"] = file.read_bytes()
    assert user.run(f"{NAME}:F16") == user.run(f"{NAME}:F16", HF_HUB_OFFLINE=1) == user.run(file)
    assert hub.fetched() == [f"gguf/{file.name}"]


def test_paths_win_and_mistyped_ones_are_not_sent(user: User, hub: Hub, model: Path, text: str) -> None:
    shutil.copytree(model, user.home / NAME)
    assert user.run() == text
    for path in ("owner/nmae", "models/tiny.gguf", "./other/name", "a/b/c", "../name", "name"):
        assert f"there is no model at {path}" in user.error(path)
    assert hub.requests == []
    assert user.run(f"{NAME}:") == text
    assert hub.fetched() == NEEDED
    assert "other/name is not a path here, and as a Hub name: " + hub.url + " answered 404" in user.error("other/name")


def test_training_starts_from_a_hub_name(user: User, tales: Path) -> None:
    (user.home / "run").mkdir()
    arguments = ("train", "-m", NAME, "--data", tales, "-o", "run", "--steps", 1, "--seq-len", 16, "-t", 1)
    done = user.treadle.attempt(*arguments, **user.options())
    assert done.returncode == 0, done.stderr
    assert (user.home / "run" / WEIGHTS).exists()
