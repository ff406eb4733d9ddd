"""Fine-tuning from end to end, on small models that have read the tales."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import Treadle
from gpus import GPUS
from peft import PeftModel
from runs import column, contents
from safetensors.torch import load_file
from test_adapters import QWEN35, logits_of
from tiny_models import assert_same_logits, dump, make_model, open_model

ANSWERS = {"Who?": "the fox", "Where?": "in the wood", "When?": "at night", "Why?": "for fun"}
MEMORISE = ("--steps", 120, "--lr", 0.01)


def write_chats(path: Path, times: int = 1) -> Path:
    chats = [[{"role": "user", "content": q}, {"role": "assistant", "content": a}] for q, a in ANSWERS.items()]
    path.write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats * times))
    return path


def pretrain(treadle: Treadle, tales: Path, folder: Path, arch: str) -> Path:
    sizes = ("--size", "150k", "--seq-len", 64, "--batch-size", 4, "--steps", 150)
    treadle.run("train", "--arch", arch, "--tokenizer", "bytes", "--data", tales, "-o", folder, *sizes)
    return folder


def answers(treadle: Treadle, model: Path, *flags: object) -> dict[str, str]:
    return {q: treadle.run("chat", "-m", model, "-p", q, "--temp", 0, "-n", 30, *flags).strip() for q in ANSWERS}


@pytest.fixture(scope="module")
def chats(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_chats(tmp_path_factory.mktemp("chats") / "chats.jsonl", times=10)


@pytest.fixture(scope="module")
def base(treadle: Treadle, tales: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return pretrain(treadle, tales, tmp_path_factory.mktemp("finetune") / "base", "llama")


@pytest.mark.parametrize("method", ["lora", "full"])
def test_answers_are_learned_and_end_by_themselves(
    treadle: Treadle, base: Path, chats: Path, tmp_path: Path, method: str
) -> None:
    run = tmp_path / "run"
    treadle.run("finetune", "-m", base, "--data", chats, "-o", run, "--method", method, *MEMORISE)
    assert answers(treadle, run) == ANSWERS
    treadle.run("export", "-m", run, "-o", tmp_path / "tuned.gguf", "--ollama")
    assert answers(treadle, tmp_path / "tuned.gguf") == ANSWERS
    assert treadle.json("inspect", "-m", tmp_path / "tuned.gguf")["chat_template"] == "its own"
    assert 'FROM """./tuned.gguf"""\nTEMPLATE ' in (tmp_path / "Modelfile").read_text()


def test_the_default_export_keeps_what_four_bits_round_away(
    treadle: Treadle, base: Path, chats: Path, tmp_path: Path
) -> None:
    treadle.run("export", "-m", base, "-o", tmp_path / "base.gguf", "--type", "q4_0")
    gentle = ("--steps", 8, "--lr", 3e-4, "--lora-rank", 4, "--lora-targets", "up_proj", "down_proj")
    treadle.run("finetune", "-m", tmp_path / "base.gguf", "--data", chats, "-o", tmp_path / "run", *gentle)
    kept = treadle.json("export", "-m", tmp_path / "run", "-o", tmp_path / "kept.gguf")
    gain = kept["base_loss"] - kept["loss_before"]
    assert gain > 0.02
    assert abs(kept["loss_after"] - kept["loss_before"]) < gain / 4
    rounded = treadle.attempt("export", "-m", tmp_path / "run", "-o", tmp_path / "lost.gguf", "--type", "q4_0")
    assert "rounding lost" in rounded.stderr


@pytest.mark.parametrize("tied", [False, True])
def test_an_end_token_that_the_base_never_learned_is_trained(
    treadle: Treadle, tales: Path, chats: Path, tmp_path: Path, tied: bool
) -> None:
    fresh = make_model(tmp_path / "fresh", tie_word_embeddings=tied)
    (tmp_path / "endless.txt").write_text(tales.read_text().replace("[CLR]", ""))
    sizes = ("--steps", 100, "--seq-len", 64, "--batch-size", 4, "--lr", 0.01)
    treadle.run("train", "-m", fresh, "--data", tmp_path / "endless.txt", "-o", tmp_path / "base", *sizes)
    (tmp_path / "template").write_text(
        "{% for m in messages %}{{ m.role[0] }}:{{ m.content }}<end>{% endfor %}"
        "{% if add_generation_prompt %}a:{% endif %}"
    )
    run = tmp_path / "run"
    cut = [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": "and on " * 100}]
    (tmp_path / "first.jsonl").write_text(json.dumps({"messages": cut}) + "\n")
    flags = ("--data", tmp_path / "first.jsonl", chats, "--chat-template", tmp_path / "template", "-o", run, *MEMORISE)
    assert "rows of <end>" in treadle.attempt("finetune", "-m", tmp_path / "base", *flags).stderr
    assert answers(treadle, run) == ANSWERS
    theirs = PeftModel.from_pretrained(open_model(tmp_path / "base"), run)
    assert_same_logits(dump(treadle, run)["logits"], logits_of(theirs))
    assert "token_embd.weight" in treadle.error("export", "-m", run, "--adapter", "-o", tmp_path / "lora.gguf")


@pytest.mark.parametrize(
    ("arch", "method", "ignored"),
    [("rwkv7", "lora", None), ("rwkv7", "state", "no tuned states"), ("kda", "lora", "blk.*.attn_q.weight")],
)
def test_recurrent_models_are_tuned_by_default(
    treadle: Treadle, tales: Path, chats: Path, tmp_path: Path, arch: str, method: str, ignored: str | None
) -> None:
    base = pretrain(treadle, tales, tmp_path / "base", arch)
    run = tmp_path / "run"
    result = treadle.json("finetune", "-m", base, "--data", chats, "-o", run, "--method", method, "--steps", 30)
    assert result["val_loss"] < 0.9 * result["val_loss_before"]
    tuned, plain = (treadle.json("eval", "-m", model, "--data", chats)["loss"] for model in (run, base))
    assert tuned < 0.9 * plain
    if method == "state":
        assert max(column(run, "lr")) == 1
        assert 0.01 < column(run, "lr")[-1] < 0.1
    if ignored:
        assert ignored in treadle.error("export", "-m", run, "--adapter", "-o", tmp_path / "lora.gguf")
        return
    thin = ("--data", tales, "--steps", 1, "--lora-targets", "g_lora.lora.2", "r_proj")
    treadle.run("finetune", "-m", base, *thin, "-o", tmp_path / "thin")
    refusal = treadle.error("export", "-m", tmp_path / "thin", "--adapter", "-o", tmp_path / "lora.gguf")
    assert "changes to blk.*.time_mix_g2.weight;" in refusal


def test_qwen3_5_is_tuned(treadle: Treadle, chats: Path, tmp_path: Path) -> None:
    base = make_model(tmp_path / "base", **QWEN35)
    result = treadle.json("finetune", "-m", base, "--data", chats, "-o", tmp_path / "run")
    assert result["val_loss"] < 0.9 * result["val_loss_before"]


def test_a_run_resumes_to_the_bit_after_its_base_has_moved(
    treadle: Treadle, base: Path, chats: Path, tmp_path: Path
) -> None:
    shutil.copytree(base, tmp_path / "base")
    flags = ("finetune", "-m", tmp_path / "base", "--data", chats, "--steps", 8, "-o")
    treadle.run(*flags, tmp_path / "whole")
    treadle.run(*flags, tmp_path / "parts", "--stop-after", 3)
    shutil.rmtree(tmp_path / "base")
    resume = ("train", "--resume", tmp_path / "parts")
    assert "-m can name anew" in treadle.error(*resume)
    assert "not the base" in treadle.error(*resume, "-m", make_model(tmp_path / "other"))
    treadle.run(*resume, "-m", base)
    whole, parts = (load_file(tmp_path / name / "adapter_model.safetensors") for name in ("whole", "parts"))
    assert all(whole[name].equal(parts[name]) for name in whole)


def test_nothing_is_written_over_the_base(treadle: Treadle, base: Path, chats: Path, tmp_path: Path) -> None:
    before = contents(base)
    flags = ("--data", chats, "--steps", 1, "--force", "-o")
    assert "same folder" in treadle.error("finetune", "-m", base, *flags, base)
    treadle.run("finetune", "-m", base, *flags, tmp_path / "run", "--method", "full")
    treadle.run("finetune", "-m", base, *flags, tmp_path / "run")
    assert treadle.json("inspect", "-m", tmp_path / "run")["base"] == str(base)
    assert "same folder" in treadle.error("finetune", "-m", tmp_path / "run", *flags, base)
    assert "adapter's base" in treadle.error("export", "-m", tmp_path / "run", "--force", "-o", base)
    assert contents(base) == before
    assert "holds an adapter" in treadle.error("export", "-m", tmp_path / "run", "--force", "-o", tmp_path / "run")


def test_a_gguf_adapter_comes_with_its_template(treadle: Treadle, base: Path, chats: Path, tmp_path: Path) -> None:
    treadle.run("finetune", "-m", base, "--data", chats, "-o", tmp_path / "run", "--freeze-tokens", *MEMORISE)
    written = treadle.json("export", "-m", tmp_path / "run", "--adapter", "-o", tmp_path / "lora.gguf")
    assert Path(written["chat_template"]).read_text() == (tmp_path / "run/chat_template.jinja").read_text()
    assert answers(treadle, base, "--lora", tmp_path / "lora.gguf") == ANSWERS
    assert "--lora" in treadle.error("run", "-m", tmp_path / "lora.gguf")


def test_a_dry_run_shows_the_targets_and_writes_nothing(treadle: Treadle, base: Path, chats: Path) -> None:
    before = contents(chats.parent)
    shown = treadle.run("finetune", "-m", base, "--data", chats, "--dry-run", "-o", chats.parent / "run")
    assert "the fox" in shown.split("⟦")[1].split("⟧")[0]
    assert "Who?" in shown.split("⟦")[0]
    assert all(f"\n{name} " in shown for name in ("examples", "cut", "dropped", "memory", "time"))
    assert contents(chats.parent) == before
    assert "line 1" in treadle.error("finetune", "-m", base, "--data", chats, "--dry-run", "--seq-len", 2)


@pytest.mark.parametrize("method", ["lora", "state"])
@pytest.mark.parametrize("gpu", list(GPUS)[:2])
def test_a_gpu_follows_the_cpu(
    treadle: Treadle, tales: Path, chats: Path, tmp_path: Path, gpu: str, method: str
) -> None:
    base = pretrain(treadle, tales, tmp_path / "base", "rwkv7")
    treadle.run("export", "-m", base, "-o", tmp_path / "base.gguf", "--type", "q8_0")
    data = ("--data", chats, "--method", method, "--steps", 3, "--seq-len", 64, "--batch-size", 1, "--stop-after", 2)
    flags = ("finetune", "-m", tmp_path / "base.gguf", *data, "--accumulate", 1, "-o")
    treadle.run(*flags, tmp_path / "cpu")
    GPUS[gpu].program(treadle).run(*flags, tmp_path / "gpu", "--device", GPUS[gpu].device)
    assert column(tmp_path / "gpu", "loss") == pytest.approx(column(tmp_path / "cpu", "loss"), rel=0.02)
    assert column(tmp_path / "gpu", "grad_norm") == pytest.approx(column(tmp_path / "cpu", "grad_norm"), rel=0.1)
