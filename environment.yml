# What building Treadle and its C++ tests needs. scripts/build installs this into .deps/.
name: treadle
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=16
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja
  - ccache
  - pkg-config
  - python=3.15  # Writes the sample text.
  - libhwy>=1.3,<1.5  # Arm has only 1.3.
  - nlohmann_json=3.12
  - cli11=2.7
  - fmt=12
  - pcre2=10.47
  - libutf8proc=2.11
  - miniz=3.1
  - libboost-headers>=1.90,<1.92  # Boost.Parser reads CSV. Arm has only 1.90.
  - libedit=3.1
  - libcurl=8.23
  - openssl=3.6  # The newest that libcurl is built with.
  - libvulkan-headers=1.4
  - shaderc=2026
  - gtest
  - gmock
  - rapidcheck
