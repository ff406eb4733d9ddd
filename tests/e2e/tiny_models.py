"""Small random models, made and run by transformers."""

import json
import re
from pathlib import Path
from typing import Any

import torch
from conftest import Treadle
from safetensors.torch import load_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

IDS = [(37 * index * index + 11) % 256 for index in range(90)]
CONFIG = {
    "model_type": "llama",
    "vocab_size": 257,
    "hidden_size": 64,
    "intermediate_size": 72,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 128,
    "rms_norm_eps": 1e-5,
    "bos_token_id": 256,
    "eos_token_id": 256,
}


def make_model(folder: Path, seed: int = 0, shard: str = "1GB", **changes: Any) -> Path:
    """Its config.json is spelled as given, not as transformers would rewrite it. Its tokens are bytes."""
    folder.mkdir()
    text = json.dumps(CONFIG | changes)
    (folder / "config.json").write_text(text)
    torch.manual_seed(seed)
    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder))
    for name, parameter in model.named_parameters():
        torch.nn.init.normal_(parameter, mean=1 if re.search(r"(norm|ln_.)\.weight", name) else 0, std=0.2)
    model.save_pretrained(folder, max_shard_size=shard)
    (folder / "config.json").write_text(text)

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: index for index, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<end>", eos_token="<end>").save_pretrained(folder)
    return folder


def open_model(folder: Path) -> Any:
    model, report = AutoModelForCausalLM.from_pretrained(
        folder,
        dtype=torch.float32,
        attn_implementation="eager",
        experts_implementation="eager",
        output_loading_info=True,
    )
    assert not any(report.values()), report
    return model


def their_logits(folder: Path, ids: list[int] = IDS) -> Any:
    return open_model(folder)(torch.tensor([ids])).logits[0].detach()


def dump(treadle: Treadle, model: Path, *flags: object) -> Any:
    output = model.parent / "dump.safetensors"
    ids = ",".join(map(str, IDS))
    treadle.run("dump", "-m", model, "--ids", ids, "-o", output, "--force", "--precision", "f32", *flags)
    return load_file(output)


def assert_same_logits(found: Any, expected: Any) -> None:
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=0)
