# What linting and the end-to-end tests need. scripts/lint and scripts/test install this into .deps-dev/.
name: treadle-dev
channels:
  - conda-forge
dependencies:
  # Linters
  - clang-tools=22.1
  - ruff
  - mypy
  - shellcheck
  # Tests and their oracles
  - python=3.13
  - pytest
  - numpy
  - pytorch-cpu
  - safetensors
  - transformers=5
  # Building for Arm and running the result
  - gxx_linux-aarch64=15
  - sysroot_linux-aarch64=2.28
  - qemu-execve-aarch64
