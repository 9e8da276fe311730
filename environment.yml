name: spindle
channels:
  - conda-forge
dependencies:
  # Build
  - gxx_linux-64=15
  - sysroot_linux-64=2.28
  - cmake=4
  - ninja=1.13
  - ccache=4
  # Libraries
  - libhwy=1.4
  - openblas=0.3.34
  - onednn=3.13
  - libprotobuf=7.35
  - flatbuffers=25.12
  - dlpack=1.3
  - xxhash=0.8
  - cli11=2.7
  - nlohmann_json=3.12
  - gtest=1.18
  - benchmark=1.9
  # Vulkan, with a software driver for the tests
  - shaderc=2026.3
  - libvulkan-headers=1.4
  - libvulkan-loader=1.4
  - vulkan-memory-allocator=3.3
  - vulkan-validation-layers=1.4
  - mesa-lavapipe=26.2
  # Lint
  - clang-tools=22.1
  - clangxx=22.1 # clang-tidy's own headers
  - compiler-rt=22.1 # libFuzzer
  - ruff=0.16
  - mypy=2.3
