"""The stand-ins for GPUs: the CUDA harness, and Mesa's lavapipe under the validation layer."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from conftest import Treadle

TOOLS = Path(sys.prefix)  # environment-dev.yml has the loader, lavapipe and the validation layer.


@dataclass(frozen=True)
class Gpu:
    device: str
    settings: dict[str, str] = field(default_factory=dict)
    real: bool = False

    def program(self, treadle: Treadle, **more: object) -> Treadle:
        """`treadle`, with the environment in which it finds this device. Skips the test if it was not built."""
        build = treadle.path.parents[1]
        environment = self.settings | {name: str(value) for name, value in more.items()}
        if self.real:
            return Treadle(treadle.path, environment)
        stand_in = build / ("cuda_harness" if self.device == "cuda" else "vulkan_layer")
        if not stand_in.exists():
            pytest.skip(f"{stand_in} is absent")
        found_by = {"LD_LIBRARY_PATH": str(stand_in)} if self.device == "cuda" else lavapipe(build)
        return Treadle(treadle.path, found_by | environment)


def lavapipe(build: Path) -> dict[str, str]:
    """Any warning or error from the validation layer ends the process."""
    return {
        "LD_LIBRARY_PATH": str(TOOLS / "lib"),
        "VK_DRIVER_FILES": str(next(TOOLS.glob("share/vulkan/icd.d/lvp_icd*.json"))),
        "VK_LAYER_PATH": f"{TOOLS}/share/vulkan/explicit_layer.d:{build}/vulkan_layer",
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation:VK_LAYER_TREADLE_pretend",
        "VK_LAYER_VALIDATE_SYNC": "1",
        "VK_LAYER_REPORT_FLAGS": "error,warn",
        "VK_LAYER_DEBUG_ACTION": "VK_DBG_LAYER_ACTION_LOG_MSG,VK_DBG_LAYER_ACTION_BREAK",
        # Lavapipe takes minutes to compile the shaders, so that work is kept beyond this build.
        "MESA_SHADER_CACHE_DIR": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        "XDG_CACHE_HOME": str(build / "gpu_caches"),
        "LP_NUM_THREADS": "1",  # The tests run side by side.
    }


def vulkan(lanes: int, baseline: bool = False, discrete: bool = False) -> Gpu:
    settings = {"LP_NATIVE_VECTOR_WIDTH": 32 * lanes, "TREADLE_VULKAN_BASELINE": baseline, "PRETEND_DISCRETE": discrete}
    return Gpu("vulkan", {name: str(int(value)) for name, value in settings.items()})


# Lavapipe itself crashes with 16 lanes.
STAND_INS = {
    "cuda": Gpu("cuda"),
    "vulkan8": vulkan(8),
    "baseline4": vulkan(4, baseline=True, discrete=True),
    "baseline8": vulkan(8, baseline=True),
}

# TREADLE_TEST_GPU=vulkan, for one, puts that real device in the stand-ins' place.
REAL = os.environ.get("TREADLE_TEST_GPU")
GPUS = {REAL: Gpu(REAL, real=True)} if REAL else STAND_INS
