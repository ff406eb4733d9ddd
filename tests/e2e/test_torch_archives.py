"""RWKV-7's .pth files and pytorch_model.bin, as torch.save writes them, and archives that must be refused."""

import json
import pickle
import random
import re
import shutil
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from conftest import SharedPath, Treadle
from safetensors.torch import load_file
from tiny_models import dump, make_model

Tensors = dict[str, Any]


def rwkv_tensors(layers: int = 2) -> Tensors:
    """With BlinkDL's names and shapes. No two sizes are the same."""
    width, heads, hidden, vocabulary = 18, 3, 41, 257
    shapes: dict[str, tuple[int, ...]] = {"emb.weight": (vocabulary, width), "head.weight": (vocabulary, width)}
    norms = ["blocks.0.ln0", "ln_out"]
    for block in (f"blocks.{layer}" for layer in range(layers)):
        norms += [f"{block}.ln1", f"{block}.ln2", f"{block}.att.ln_x"]
        for name in ("x_r", "x_w", "x_k", "x_v", "x_a", "x_g", "w0", "a0", "v0", "k_k", "k_a"):
            shapes[f"{block}.att.{name}"] = (1, 1, width)
        for name, rank in {"w": 5, "a": 7, "v": 4, "g": 9}.items():
            shapes |= {f"{block}.att.{name}1": (width, rank), f"{block}.att.{name}2": (rank, width)}
        shapes |= {f"{block}.att.{name}.weight": (width, width) for name in ("receptance", "key", "value", "output")}
        shapes |= {f"{block}.att.r_k": (heads, width // heads), f"{block}.ffn.x_k": (1, 1, width)}
        shapes |= {f"{block}.ffn.key.weight": (hidden, width), f"{block}.ffn.value.weight": (width, hidden)}
    shapes |= {f"{norm}.{part}": (width,) for norm in norms for part in ("weight", "bias")}
    torch.manual_seed(0)
    return {name: 0.3 * torch.randn(shape) for name, shape in shapes.items()}


def save(tensors: Any, path: Path, **options: Any) -> Path:
    torch.save(tensors, path, **options)
    return path


def rewrite(path: Path, change: Callable[[dict[str, bytes]], object], compression: int = zipfile.ZIP_STORED) -> Path:
    """Edits an archive's entries. Unlike torch.save, this does not align them."""
    with zipfile.ZipFile(path) as archive:
        entries = {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}
    change(entries)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, contents in entries.items():
            archive.writestr(f"archive/{name}", contents)
    return path


def test_blinkdl_file_gives_rwkv_cpp_logits(treadle: Treadle, shared: SharedPath, tmp_path: Path) -> None:
    model, output = shared("data/rwkv/tiny-rwkv7.pth"), tmp_path / "out.safetensors"
    treadle.run("dump", "-m", model, "--ids", "34,105,110", "--precision", "f32", "-o", output)
    expected = np.fromfile(shared("data/rwkv/tiny-rwkv7.logits.f32"), np.float32)
    np.testing.assert_allclose(load_file(output)["logits"][-1], expected, atol=1e-5, rtol=0)


def test_the_world_vocabulary_is_found_beside_it(treadle: Treadle, shared: SharedPath, tmp_path: Path) -> None:
    model = save(rwkv_tensors(), tmp_path / "model.pth")
    assert "rwkv_vocab_v20230424.txt" in treadle.error("run", "-m", model, "-p", "a")
    shutil.copy(shared("data/rwkv/rwkv_vocab_v20230424.txt"), tmp_path)
    assert treadle.json("tokenize", "-m", model, "-p", "Hello world")["ids"] == [33155, 40213]


@pytest.mark.parametrize("layers", [1, 3])
def test_sizes_come_from_shapes(treadle: Treadle, tmp_path: Path, layers: int) -> None:
    tensors = rwkv_tensors(layers)
    model = save(tensors, tmp_path / "model.pth")
    assert re.fullmatch(
        f"rwkv7, {layers} layers? of width 18, heads of 6", treadle.json("inspect", "-m", model)["architecture"]
    )
    results = dump(treadle, model, "--grads")
    gradients = {name.removeprefix("grad."): value.shape for name, value in results.items() if "grad." in name}
    assert gradients == {name: t.shape for name, t in tensors.items() if not re.fullmatch(r"blocks.0.att.v\d", name)}
    treadle.run("export", "-m", model, "-o", tmp_path / "folder")
    assert torch.equal(dump(treadle, tmp_path / "folder")["logits"], dump(treadle, model)["logits"])


def in_one_storage(tensors: Tensors) -> Tensors:
    parts = torch.cat([t.flatten() for t in tensors.values()]).split([t.numel() for t in tensors.values()])
    return {name: part.view(t.shape) for (name, t), part in zip(tensors.items(), parts, strict=True)}


def column_major(tensor: Any) -> Any:
    return tensor.transpose(0, -1).contiguous().transpose(0, -1)


def as_state_dict(tensors: Tensors) -> Tensors:
    state: Any = OrderedDict((name, torch.nn.Parameter(t)) for name, t in tensors.items())
    state._metadata = OrderedDict({"": {"version": 1}})
    return state


WAYS: dict[str, Callable[[Tensors, Path], Path]] = {
    "one storage": lambda tensors, path: save(in_one_storage(tensors), path),
    "transposed": lambda tensors, path: save({n: column_major(t) for n, t in tensors.items()}, path),
    "every other": lambda tensors, path: save({n: torch.stack([-t, t], -1)[..., 1] for n, t in tensors.items()}, path),
    "parameters": lambda tensors, path: save(as_state_dict(tensors), path),
    "protocol 5": lambda tensors, path: save(tensors, path, pickle_protocol=5),
    "unaligned": lambda tensors, path: rewrite(save(tensors, path), lambda _: None),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_every_way_of_saving_gives_the_same_model(treadle: Treadle, tmp_path: Path, dtype: Any) -> None:
    tensors = {name: t.to(dtype) for name, t in rwkv_tensors().items()}
    expected = dump(treadle, save({name: t.float() for name, t in tensors.items()}, tmp_path / "plain.pth"))["logits"]
    for way, write in WAYS.items():
        assert torch.equal(dump(treadle, write(tensors, tmp_path / "other.pth"))["logits"], expected), way


@pytest.mark.parametrize("shards", [1, 3])
def test_a_folder_may_have_only_pytorch_model_bin(treadle: Treadle, tmp_path: Path, shards: int) -> None:
    folder = make_model(tmp_path / "model", model_type="gpt2")
    expected = dump(treadle, folder)["logits"]
    tensors = load_file(folder / "model.safetensors")
    tensors["lm_head.weight"] = tensors["transformer.wte.weight"]
    tensors["transformer.h.0.attn.bias"] = torch.ones(1, 1, 128, 128, dtype=torch.bool).tril()
    files = {
        name: "pytorch_model.bin" if shards == 1 else f"{index % shards}.bin" for index, name in enumerate(tensors)
    }
    for file in set(files.values()):
        save({name: t for name, t in tensors.items() if files[name] == file}, folder / file)
    if shards > 1:
        (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": files}))
    (folder / "model.safetensors").unlink()
    assert torch.equal(dump(treadle, folder)["logits"], expected)


def test_code_in_a_pickle_is_named_and_not_run(treadle: Treadle, tmp_path: Path) -> None:
    class MakesAFile:
        def __reduce__(self) -> tuple[Any, ...]:
            return open, (str(tmp_path / "made"), "w")

    model = save(rwkv_tensors() | {"extra": MakesAFile()}, tmp_path / "model.pth")
    assert "io.open" in treadle.error("inspect", "-m", model)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"emb.weight": torch.zeros(257, 18, dtype=torch.float64)}, "torch.DoubleStorage"),
        ({"emb.weight": torch.zeros(257, 18, dtype=torch.uint8)}, "emb.weight is i32"),
        ({"emb.weight": torch.zeros(1).expand(1 << 30, 18)}, '"emb.weight" is larger than its storage'),
        ({"emb.weight": torch.zeros(0, 18)}, '"emb.weight" has a size or stride of 0'),
        ({"emb.weight": torch.zeros(257, 18)._neg_view()}, "negated"),
        ({"emb.weight": None}, "lacks the tensor emb.weight"),
        ({"blocks.1.att.w1": torch.zeros(5, 18)}, "blocks.1.att.w1 is f32[5, 18]"),
        ({"blocks.1.att.time_state": torch.zeros(3)}, "blocks.1.att.time_state"),
        ({"blocks.0.att.time_decay": torch.zeros(3)}, "older than 7"),
        ({"blocks.0.att.r_k": None}, "config.json"),
        ({"epoch": 3}, '"epoch" is not a tensor'),
    ],
)
def test_wrong_tensors_are_named(treadle: Treadle, tmp_path: Path, changes: Tensors, message: str) -> None:
    tensors = {name: value for name, value in (rwkv_tensors() | changes).items() if value is not None}
    assert message in treadle.error("inspect", "-m", save(tensors, tmp_path / "model.pth"))


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("byteorder", b"big", "little-endian"),
        ("data/0", b"short", "larger than its storage"),
        ("data/0", None, "storage that is missing"),
        ("data.pkl", None, "no data.pkl"),
        ("data.pkl", b"", "cut short"),
        ("data.pkl", b"X\xff\xff\xff\xff", "cut short"),
        ("data.pkl", b"Nr\xff\xff\xff\xff.", "damaged"),
        ("data.pkl", b"h\0.", "damaged"),
        ("data.pkl", pickle.dumps({"a": {1}}, 4), "instruction 0x8f"),
        ("data.pkl", b"}q\0\x8c\1ah\0s.", '"a" is not a tensor'),
        pytest.param("data.pkl", b")" + b"\x85" * 500_000 + b".", "dictionary", id="deep"),
        pytest.param("data.pkl", b"(" * 3_000_000, "instructions", id="long"),
    ],
)
def test_wrong_entries_are_named(
    treadle: Treadle, tmp_path: Path, name: str, contents: bytes | None, message: str
) -> None:
    model = save(rwkv_tensors(), tmp_path / "model.pth")
    rewrite(model, lambda entries: entries.pop(name) if contents is None else entries.update({name: contents}))
    assert message in treadle.error("inspect", "-m", model)


def test_other_containers_are_named(treadle: Treadle, tmp_path: Path) -> None:
    tensors, model = rwkv_tensors(), tmp_path / "model.pth"
    assert "before PyTorch 1.6" in treadle.error(
        "inspect", "-m", save(tensors, model, _use_new_zipfile_serialization=False)
    )
    rewrite(save(tensors, model), lambda _: None, zipfile.ZIP_DEFLATED)
    assert "compressed" in treadle.error("inspect", "-m", model)
    model.write_bytes(save(tensors, model).read_bytes()[:-5000])
    assert "cut short" in treadle.error("inspect", "-m", model)
    model.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "Git LFS" in treadle.error("inspect", "-m", model)


def test_damage_never_raises_a_signal(treadle: Treadle, tmp_path: Path) -> None:
    model = save(rwkv_tensors(1), tmp_path / "model.pth")
    sound = model.read_bytes()
    pickled, directory = range(sound.index(b"PK\3\4", 4)), range(sound.index(b"PK\1\2"), len(sound))
    generator = random.Random(0)
    statuses = set()
    for _ in range(200):
        damaged = bytearray(sound)
        damaged[generator.choice(generator.choice([pickled, directory]))] = generator.randrange(256)
        model.write_bytes(damaged)
        statuses.add(treadle.attempt("export", "-m", model, "-o", tmp_path / "out", "--force").returncode)
    assert statuses == {0, 1}
