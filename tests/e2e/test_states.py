"""Saving the state of `run` and going on from it, and how long a sequence may be."""

import json
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any

import pytest
from conftest import Treadle

SIZES = {"vocab_size": 257, "hidden_size": 32, "intermediate_size": 40, "num_hidden_layers": 2}
TRAINED_CONTEXT = {"max_position_embeddings": 64}
CONFIGS: dict[str, dict[str, Any]] = {
    "llama": SIZES | TRAINED_CONTEXT | {"model_type": "llama", "num_attention_heads": 2},
    "rwkv7": SIZES | TRAINED_CONTEXT | {"model_type": "rwkv7", "head_dim": 16},
    "gpt2": SIZES | TRAINED_CONTEXT | {"model_type": "gpt2", "num_attention_heads": 2},
}


@pytest.fixture(scope="module")
def models(treadle: Treadle, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder of models that have learned to repeat one sentence, most of whose characters take several tokens."""
    folder = tmp_path_factory.mktemp("states")
    data = folder / "text.txt"
    data.write_text("щ歪🦙 and é then " * 2000)
    for name, config in CONFIGS.items():
        (folder / f"{name}.json").write_text(json.dumps(config))
        flags = ["--tokenizer", "bytes", "--steps", 60, "--batch-size", 2, "--seq-len", 64, "--seed", 1, "-t", 1]
        treadle.run("train", "--config", folder / f"{name}.json", "--data", data, "-o", folder / name, *flags)
    return folder


def greedy(model: Path) -> list[object]:
    return ["run", "-m", model, "--temp", 0, "-t", 1]


@pytest.mark.parametrize("name", CONFIGS)
def test_a_run_in_parts_prints_what_one_run_does(treadle: Treadle, models: Path, tmp_path: Path, name: str) -> None:
    run, state = greedy(models / name), tmp_path / "state"
    parts = [treadle.run(*run, "-p", "and é", "-n", 0, "--save-state", state)]
    parts.append(treadle.run(*run, "-p", " then", "-n", 0, "--load-state", state, "--save-state", state))
    parts += [treadle.run(*run, "-n", 2, "--load-state", state, "--save-state", state) for _ in range(6)]
    parts.append(treadle.run(*run, "-n", 9, "--load-state", state))
    assert "".join(parts) == treadle.run(*run, "-p", "and é then", "-n", 21)
    assert any(len(part.encode()) != 2 for part in parts[2:8]), "no part ended inside a character"
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


def test_the_same_seed_goes_on_with_its_next_numbers(treadle: Treadle, models: Path, tmp_path: Path) -> None:
    run = ["run", "-m", models / "rwkv7", "--temp", 5, "--seed", 3]
    first = treadle.json(*run, "-n", 7, "--save-state", tmp_path / "state")
    second = treadle.json(*run, "-n", 13, "--load-state", tmp_path / "state")
    assert first["ids"] + second["ids"] == treadle.json(*run, "-n", 20)["ids"]


@pytest.mark.parametrize("penalty", ["--repeat-penalty=50", "--presence-penalty=20", "--frequency-penalty=9"])
def test_penalties_go_on_from_a_state(treadle: Treadle, models: Path, tmp_path: Path, penalty: str) -> None:
    plain, state = greedy(models / "llama"), tmp_path / "state"
    run, prompt = [*plain, penalty, "--repeat-last-n", 9], ["-p", "and é then"]
    first = treadle.json(*run, *prompt, "-n", 7, "--save-state", state)
    second = treadle.json(*run, "-n", 13, "--load-state", state)
    unpenalized = treadle.json(*plain, *prompt, "-n", 20)["ids"]
    assert first["ids"] + second["ids"] == treadle.json(*run, *prompt, "-n", 20)["ids"] != unpenalized
    assert treadle.json(*plain, *prompt, "-n", 20, penalty, "--repeat-last-n", 0)["ids"] == unpenalized


def test_a_state_loads_at_another_precision(treadle: Treadle, models: Path, tmp_path: Path) -> None:
    run = greedy(models / "llama")
    whole = treadle.run(*run, "-p", "and é then", "-n", 12)
    for saved, loaded in (("f32", "int16"), ("int16", "f32")):
        first = treadle.run(*run, "-p", "and é then", "-n", 3, "--precision", saved, "--save-state", tmp_path / saved)
        assert first + treadle.run(*run, "-n", 9, "--precision", loaded, "--load-state", tmp_path / saved) == whole
    assert (tmp_path / "int16").stat().st_size < 0.75 * (tmp_path / "f32").stat().st_size


def test_a_full_context_goes_on_in_a_larger_one(treadle: Treadle, models: Path, tmp_path: Path) -> None:
    run, state = greedy(models / "llama"), tmp_path / "state"
    first = treadle.json(*run, "-p", "and", "--save-state", state)
    assert first["ending"] == "context_full"
    assert "raise it with -c" in treadle.error(*run, "--load-state", state)
    second = treadle.json(*run, "-c", 80, "--load-state", state)
    assert first["ids"] + second["ids"] == treadle.json(*run, "-p", "and", "-c", 80)["ids"]


def test_ctrl_c_saves_the_state(treadle: Treadle, models: Path, tmp_path: Path) -> None:
    run, state = greedy(models / "rwkv7"), tmp_path / "state"
    command = treadle.command(*run, "-p", "and", "--save-state", state)
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as process:
        assert process.stdout is not None
        text = process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        text += process.stdout.read()
    assert process.returncode == 128 + signal.SIGINT
    text += treadle.run(*run, "-n", 30, "--load-state", state, "--save-state", state).encode()
    assert treadle.run(*run, "-p", "and", "-n", len(text) + 4).encode().startswith(text)


def test_a_state_fits_a_copy_of_its_model_and_no_other(treadle: Treadle, models: Path, tmp_path: Path) -> None:
    state = tmp_path / "state"
    treadle.run(*greedy(models / "llama"), "-p", "and", "-n", 3, "--save-state", state)
    treadle.run("export", "-m", models / "llama", "-o", tmp_path / "copy")
    treadle.run("export", "-m", models / "llama", "-o", tmp_path / "rounded", "--type", "bf16")
    flags = ["-n", 5, "--load-state", state]
    assert treadle.run(*greedy(tmp_path / "copy"), *flags) == treadle.run(*greedy(models / "llama"), *flags)
    for other in (tmp_path / "rounded", models / "rwkv7"):
        assert "other weights or another configuration (llama" in treadle.error(*greedy(other), *flags)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--save-state sound", "--force"),
        ("--load-state sound --save-state cut", "--force"),
        ("--save-state absent/state", "absent/state"),
        ("--save-state . --force", "folder"),
        ("--load-state absent", "absent"),
        ("--load-state cut", "cut short"),
        ("--load-state changed --save-state changed", "damaged"),
        ("--load-state weights", "not written by --save-state"),
        ("--load-state sound -c 2", "context holds 2"),
    ],
)
def test_bad_states_get_one_message(treadle: Treadle, models: Path, tmp_path: Path, flags: str, message: str) -> None:
    run = [*greedy(models / "rwkv7"), "-p", "and", "-n", 1]
    treadle.run(*run, "--save-state", tmp_path / "sound")
    sound = (tmp_path / "sound").read_bytes()
    (tmp_path / "cut").write_bytes(sound[:-9])
    (tmp_path / "changed").write_bytes(sound[:-9] + bytes([sound[-9] ^ 1]) + sound[-8:])
    shutil.copy(models / "rwkv7/model.safetensors", tmp_path / "weights")
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in treadle.error(*run, *flags.split(), cwd=tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_a_model_with_no_cache_has_no_context_but_the_one_given(treadle: Treadle, models: Path, tmp_path: Path) -> None:
    run = greedy(models / "rwkv7")
    done = treadle.attempt(*run, "-f", models / "text.txt", "-n", 100, "--json", "--save-state", tmp_path / "long")
    assert (len(json.loads(done.stdout)["ids"]), done.stderr) == (100, "")
    assert treadle.json(*run, "-p", "and", "-c", 90)["ending"] == "context_full"
    sizes = treadle.json("inspect", "-m", models / "rwkv7", "-c", 2_000_000_000)
    assert (sizes["cache_bytes_per_token"], sizes["state_bytes"]) == (0, 2 * 4 * (2 * 16 * 16 + 2 * 32))
    assert sizes["memory_bytes"] < 1e6
    assert (tmp_path / "long").stat().st_size < sizes["state_bytes"] + 4000
    evaluate = ["eval", "-m", models / "rwkv7", "--data", models / "text.txt"]
    assert treadle.json(*evaluate) == treadle.json(*evaluate, "-c", 2048) != treadle.json(*evaluate, "-c", 64)


def test_learned_positions_are_never_passed(treadle: Treadle, models: Path, tmp_path: Path) -> None:
    model, data = models / "gpt2", models / "text.txt"
    assert treadle.json(*greedy(model), "-p", "and", "-n", 100)["ending"] == "context_full"
    assert "no more positions" in treadle.error("run", "-m", model, "-f", data)
    (tmp_path / "short.txt").write_text("and then " * 20)
    assert "kl" in treadle.json("eval", "-m", models / "rwkv7", "--data", tmp_path / "short.txt", "--against", model)
    for command in (
        ["run", "-m", model, "-c", 65],
        ["eval", "-m", model, "--data", data, "-c", 65],
        ["eval", "-m", models / "rwkv7", "--data", data, "--against", model, "-c", 65],
        ["dump", "-m", model, "--ids", ",".join("1" * 65), "-o", tmp_path / "out"],
        ["bench", "-m", model, "-t", 1],
        ["bench", "-m", model, "-t", 1, "--train"],
    ):
        assert "learned 64 positions" in treadle.error(*command)
