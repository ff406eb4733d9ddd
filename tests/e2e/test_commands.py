"""What the commands that run models print, and how they fail."""

import os
import resource
import shutil
from pathlib import Path

import pytest
from conftest import Treadle
from tiny_models import make_model
from transformers import AutoTokenizer


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return make_model(tmp_path_factory.mktemp("commands") / "model")


def test_run_repeats_with_a_seed_and_streams_what_json_reports(treadle: Treadle, model: Path) -> None:
    command = ["run", "-m", model, "-p", "{}", "-n", 20, "-ngl", 0, "--seed"]
    result = treadle.json(*command, 1)
    assert (result["prompt"], len(result["ids"]), result["ending"]) == ("{}", 20, "max_tokens")
    assert treadle.run(*command, 1).split() == ("{}" + result["text"]).split()
    assert treadle.json(*command, 2)["ids"] != result["ids"]


def test_stop_strings_are_taken_as_typed(treadle: Treadle, model: Path) -> None:
    command = ["run", "-m", model, "-p", "", "-n", 60, "--seed", 1]
    text = treadle.json(*command)["text"]
    letter = next(letter for letter in text if letter.isascii() and letter.isalpha())
    assert treadle.json(*command, "--stop", f"[{letter},{letter}]")["text"] == text
    assert treadle.json(*command, "--stop", "never", letter, "--stop", "nor")["text"] == text[: text.index(letter)]


def test_run_says_when_the_context_is_full(treadle: Treadle, model: Path) -> None:
    done = treadle.attempt("run", "-m", model, "-p", "abc", "-c", 8, "--seed", 1)
    assert done.returncode == 0
    assert "context of 8 tokens is full" in done.stderr


def test_tokenize_agrees_with_transformers(treadle: Treadle, model: Path) -> None:
    text = "щ歪🦙 <end>"
    assert treadle.json("tokenize", "-m", model, "-p", text) == {
        "ids": AutoTokenizer.from_pretrained(model).encode(text)
    }


def test_bench_measures_a_model_a_configuration_or_the_device(treadle: Treadle, model: Path) -> None:
    for source in (["-m", model], ["--config", model / "config.json"]):
        result = treadle.json("bench", *source, "--prompt-tokens", 9, "--gen-tokens", 3, "--parallel", 2, "--profile")
        assert {"prefill_tokens_per_second", "decode_tokens_per_second"} <= result.keys()
    assert "peak_gflops" in treadle.json("bench")


def test_devices_lists_the_cpu_and_it_passes_its_selftest(treadle: Treadle) -> None:
    result = treadle.json("devices")
    assert "cpu" in result["built"]
    assert "cpu" in [device["id"] for device in result["devices"] if device["name"]]
    assert treadle.json("selftest", "--device", "cpu", "--filter", "rms_norm")["failures"] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give a command"),
        ("fly", '"fly"'),
        ("run", "-m"),
        ("run -m MODEL --wings", "--wings"),
        ("run -m MODEL -n many", "--n-predict"),
        ("run -m MODEL --temp nan", "--temp"),
        ("run -m MODEL -t 0", "--threads"),
        ("run -m MODEL -ngl 99", "--gpu-layers"),
        ("run -m MODEL --device cuda", "cuda"),
        ("run -m MODEL --precision fp8", "fp8"),
        ("run -m MODEL -p abcdef -c 3", "context holds 3"),
        ("run -m MODEL -c 2000000000", "memory"),
        ("run -m MODEL -f absent.txt", "absent.txt"),
        ("run -m MODEL -f binary", "UTF-8"),
        ("run -m absent", "no model at absent"),
        ("run -m owner/name", "HF_HUB_OFFLINE"),
        ("run -m .", "config.json"),
        ("run -m empty", "empty"),
        ("run -m binary", "impossible sizes"),
        ("run -m model.gguf", "GGUF"),
        ("eval -m MODEL", "--data"),
        ("eval -m MODEL --data empty", "empty"),
        ("dump -m MODEL --ids 1,,2 -o out", "--ids"),
        ("dump -m MODEL --ids 1,257 -o out", "257"),
        ("dump -m MODEL --ids 1 --grads -o out", "two ids"),
        ("dump -m MODEL --ids 1 -o absent/out", "absent/out"),
        ("dump -m MODEL --ids 1 -o binary", "--force"),
        ("export -m MODEL", "--output"),
        ("export -m MODEL -o .", "--force"),
        ("export -m MODEL -o binary --force", "not a folder"),
        ("export -m MODEL -o out.gguf --type iq2_xxs", "q4_k_m"),
        ("export -m MODEL -o out --type q4_0", "q4_0"),
        ("export -m MODEL -o out.bin --type bf16", "f32"),
        ("bench --config binary", "not valid JSON"),
    ],
)
def test_bad_input_gets_one_message(
    treadle: Treadle, model: Path, tmp_path: Path, arguments: str, message: str
) -> None:
    files = {"empty": b"", "binary": b"\xff" * 64, "model.gguf": b"GGUF\3\0\0\0"}
    for name, contents in files.items():
        (tmp_path / name).write_bytes(contents)
    assert message in treadle.error(*[model if word == "MODEL" else word for word in arguments.split()], cwd=tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_truncated_file_is_named(treadle: Treadle, model: Path, tmp_path: Path, name: str) -> None:
    copy = shutil.copytree(model, tmp_path / "model")
    os.truncate(copy / name, (copy / name).stat().st_size // 2)
    assert name in treadle.error("run", "-m", copy, "-n", 1)
    assert treadle.attempt("inspect", "-m", copy).returncode == (0 if name == "tokenizer.json" else 1)


@pytest.mark.parametrize("name", ["folder", "model.bin"])
def test_an_export_that_runs_out_of_room_leaves_nothing(
    treadle: Treadle, model: Path, tmp_path: Path, name: str
) -> None:
    def limit_files() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert "cannot write" in treadle.error("export", "-m", model, "-o", tmp_path / name, preexec_fn=limit_files)
    assert list(tmp_path.iterdir()) == []


def test_output_that_nobody_reads_is_an_error(treadle: Treadle, model: Path) -> None:
    command = ["run", "-m", model, "-p", "abc", "-n", 5]
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as broken_pipe:
        assert "standard output" in treadle.error(*command, stdout=broken_pipe)
    assert "standard output" in treadle.error(*command, preexec_fn=lambda: os.close(1))
