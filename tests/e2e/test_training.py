"""What training computes, against PyTorch, and what a run leaves."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from conftest import SharedPath, Treadle
from runs import SMALL, column, metrics
from tiny_models import assert_same_logits, dump, make_model, open_model, their_logits
from transformers import AutoTokenizer


@pytest.mark.parametrize(
    ("optimizer", "rate", "tied"), [("adamw", 3e-3, False), ("adamw", 3e-3, True), ("sgd", 0.05, False)]
)
def test_fifty_steps_follow_pytorch(
    treadle: Treadle, tales: Path, tmp_path: Path, optimizer: str, rate: float, tied: bool
) -> None:
    steps, batch, length = 50, 4, 64
    start = make_model(tmp_path / "start", tie_word_embeddings=tied)
    tokens = np.frombuffer(tales.read_bytes(), np.uint8)[: 2 * steps * batch * length].astype(np.uint16)
    tokens.tofile(tmp_path / "shard.bin")
    run = tmp_path / "run"
    treadle.run(
        *("train", "-m", start, "--data", tmp_path / "shard.bin", "-o", run, "--no-shuffle", "--precision", "f32"),
        *("--steps", steps, "--batch-size", batch, "--seq-len", length, "--optimizer", optimizer, "--lr", rate),
        *("--weight-decay", 0.1),
    )

    model = open_model(start)
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": 0.1},
        {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0.0},
    ]
    theirs: Any = (
        torch.optim.AdamW(groups, betas=(0.9, 0.95))
        if optimizer == "adamw"
        else torch.optim.SGD(model.parameters(), momentum=0.9)
    )
    stream = torch.from_numpy(tokens.astype(np.int64))
    for step, ours in enumerate(metrics(run)):
        window = stream[step * batch * length : (step + 1) * batch * length + 1]
        logits = model(window[:-1].view(batch, length)).logits
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), window[1:])
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        assert ours["loss"] == pytest.approx(loss.item(), abs=1e-3), step
        assert ours["grad_norm"] == pytest.approx(norm.item(), rel=1e-2), step
        for group in theirs.param_groups:
            group["lr"] = ours["lr"]
        if optimizer == "sgd":  # PyTorch's own weight decay would pass through the momentum.
            for parameter in groups[0]["params"]:  # type: ignore[attr-defined]
                parameter.data *= 1 - 0.1 * ours["lr"]
        theirs.step()
        theirs.zero_grad()
    assert len(metrics(run)) == steps


def test_lower_precisions_end_within_a_percent_of_float32(treadle: Treadle, shared: SharedPath, tmp_path: Path) -> None:
    def held_out_loss(precision: str) -> float:
        return treadle.json(
            *("train", "--data", shared("data/text/tinyshakespeare.txt"), "-o", tmp_path / precision),
            *("--tokenizer", "bytes", "--size", "120k", "--steps", 300, "--seq-len", 64, "--batch-size", 16),
            *("--precision", precision),
        )["val_loss"]

    exact = held_out_loss("f32")
    assert exact < 2.1
    assert held_out_loss("bf16") == pytest.approx(exact, rel=0.01)
    assert held_out_loss("int16") == pytest.approx(exact, rel=0.01)


def test_a_default_run_is_a_model_that_transformers_loads(treadle: Treadle, tales: Path, tmp_path: Path) -> None:
    run = tmp_path / "a run"
    done = treadle.attempt("train", "--data", tales, "-o", run)
    assert done.returncode == 0, done.stderr
    assert re.match(r"Data .*\nModel .*\nParameters .*\nTraining .*\nDevice .*\nMemory ", done.stderr)
    assert f"treadle run -m '{run}'" in done.stdout

    lines = metrics(run)
    assert [line["step"] for line in lines] == list(range(1, len(lines) + 1))
    assert all({"loss", "lr", "grad_norm", "tokens_per_second"} <= line.keys() for line in lines)
    assert lines[-1]["val_loss"] < lines[0]["loss"] / 2
    assert "<svg" in (run / "report.html").read_text()

    assert_same_logits(dump(treadle, run)["logits"], their_logits(run))
    text = "Once there was a naïve fox 🦊."
    assert AutoTokenizer.from_pretrained(run)(text).input_ids == treadle.json("tokenize", "-m", run, "-p", text)["ids"]


def test_validation_is_what_eval_gives(treadle: Treadle, tales: Path, tmp_path: Path) -> None:
    valid = tmp_path / "valid.txt"
    valid.write_text("The fox went home. " * 40)
    result = treadle.json("train", "--data", tales, "--valid", valid, "-o", tmp_path / "run", *SMALL, "--steps", 10)
    scored = treadle.json("eval", "-m", tmp_path / "run", "--data", valid)
    assert result["val_loss"] == pytest.approx(scored["loss"], rel=1e-5)
    assert result["val_bits_per_byte"] == pytest.approx(scored["bits_per_byte"], rel=1e-5)


def test_accumulation_changes_no_loss_even_in_an_epochs_short_last_step(
    treadle: Treadle, tales: Path, tmp_path: Path
) -> None:
    data = tmp_path / "short.txt"
    data.write_text(tales.read_text()[:1100])
    losses = []
    for batch, passes in [(4, 1), (2, 2), (1, 4)]:
        run = tmp_path / f"{batch}x{passes}"
        treadle.run(
            *("train", "--data", data, "-o", run, "--tokenizer", "bytes", "--size", "40k", "--seq-len", 48),
            *("--epochs", 2, "--batch-size", batch, "--accumulate", passes, "--precision", "f32", "--optimizer", "sgd"),
        )
        tokens = np.diff(column(run, "tokens"))
        assert tokens.min() < 3 * 48 < tokens.max()
        losses.append(column(run, "loss"))
    assert losses[1] == pytest.approx(losses[0], abs=1e-5)
    assert losses[2] == pytest.approx(losses[0], abs=1e-5)


def test_a_dry_run_counts_and_writes_nothing(treadle: Treadle, tmp_path: Path) -> None:
    data = tmp_path / "data.jsonl"
    data.write_text('{"text": "abc"}\n{"text": ""}\n{"text": "de"}\n')
    counts = treadle.json("train", "--data", data, "-o", tmp_path / "run", "--tokenizer", "bytes", "--dry-run")
    assert counts == {"examples": 2, "tokens": 7, "target_tokens": 7, "dropped": 1}
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.parametrize("text", ["a", "A few words only, and no more than these."])
def test_the_smallest_texts_train(treadle: Treadle, tmp_path: Path, text: str) -> None:
    (tmp_path / "data.txt").write_text(text)
    assert treadle.json("train", "--data", tmp_path / "data.txt", "-o", tmp_path / "run")["status"] == "finished"


def test_bench_times_training_steps(treadle: Treadle, tmp_path: Path) -> None:
    config = make_model(tmp_path / "model") / "config.json"
    result = treadle.json("bench", "--train", "--config", config, "--seq-len", 32, "--steps", 2)
    assert result["tokens_per_second"] > 0
    assert result["peak_rss_mb"] > 0


def test_a_validation_file_inside_the_data_folder_is_not_trained_on(treadle: Treadle, tmp_path: Path) -> None:
    (tmp_path / "train.txt").write_text("abc")
    (tmp_path / "valid.txt").write_text("defgh")
    flags = ("--data", tmp_path, "--valid", tmp_path / "valid.txt", "--tokenizer", "bytes", "--dry-run")
    assert treadle.json("train", *flags)["tokens"] == 4


def test_starting_from_a_model_refuses_another_tokenizer(treadle: Treadle, tales: Path, tmp_path: Path) -> None:
    flags = ("-m", make_model(tmp_path / "start"), "--tokenizer", "bytes", "--data", tales, "-o", tmp_path / "run")
    assert "another tokenizer" in treadle.error("train", *flags)
