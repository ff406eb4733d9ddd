# What linting and the end-to-end tests need. scripts/lint and scripts/test install this into .deps-dev/.
name: treadle-dev
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Linters
  - clang-tools=22.1
  - clang-22=22.1  # Has the built-in headers that clang-tidy needs.
  - ruff=0.16
  - mypy=2.3
  - shellcheck=0.11
  # Tests and their oracles
  - python>=3.11
  - pytest=9
  - pytest-xdist
  - numpy
  - pytorch-cpu
  - safetensors
  - transformers>=5.17,<6  # Earlier ones lack Kimi Linear.
  - peft>=0.18
  # A Vulkan driver that runs on the CPU
  - libvulkan-loader=1.4
  - mesa-lavapipe=26
  - vulkan-validation-layers=1.4
