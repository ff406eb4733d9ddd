"""What `treadle bench --train` measures, in PyTorch: the median of whole steps on random tokens."""

import argparse
import importlib.util
import json
import resource
import statistics
import time
from pathlib import Path

import torch
from torch_llama import Llama


class TransformersModel(torch.nn.Module):
    def __init__(self, config: Path, lora_rank: int, base_type: torch.dtype) -> None:
        import transformers

        super().__init__()
        settings = transformers.AutoConfig.from_pretrained(config, use_cache=False)
        self.model = transformers.AutoModelForCausalLM.from_config(settings)
        if lora_rank:
            import peft

            lora = peft.LoraConfig(r=lora_rank, target_modules="all-linear")
            self.model = peft.get_peft_model(self.model.to(base_type), lora)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=ids, labels=ids).loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("mode", help='f32 or bf16, with "-compiled" for torch.compile')
    for flag in ("--batch-size", "--seq-len", "--steps", "--threads"):
        parser.add_argument(flag, type=int, required=True)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--lora-rank", type=int, default=0)
    arguments = parser.parse_args()

    torch.set_num_threads(arguments.threads)
    config = json.loads(arguments.config.read_text())
    device = arguments.device
    base_type = torch.bfloat16 if arguments.mode.startswith("bf16") else torch.float32
    with device:
        if arguments.lora_rank or importlib.util.find_spec("transformers"):
            model: torch.nn.Module = TransformersModel(arguments.config, arguments.lora_rank, base_type)
        else:
            model = Llama(config)
    model.train()
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    forward = torch.compile(model) if arguments.mode.endswith("-compiled") else model
    adamw = torch.optim.AdamW(trained, lr=3e-4, fused=True)

    def timed_step() -> float:
        began = time.perf_counter()
        ids = torch.randint(config["vocab_size"], (arguments.batch_size, arguments.seq_len), device=device)
        with torch.autocast(device.type, torch.bfloat16, enabled=arguments.mode.startswith("bf16")):
            loss = forward(ids)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1)
        adamw.step()
        adamw.zero_grad()
        loss.item()  # Waits for a GPU.
        return time.perf_counter() - began

    for _ in range(2):  # The first compiles, and the second is the first with the optimizer's memory in place.
        timed_step()
    seconds = statistics.median(timed_step() for _ in range(arguments.steps))
    speed = arguments.batch_size * arguments.seq_len / seconds
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(json.dumps({"tokens_per_second": speed, "peak_rss_mb": peak}))


if __name__ == "__main__":
    main()
