name: spindle
channels:
  - conda-forge
dependencies:
  - gxx_linux-64=15
  - sysroot_linux-64=2.28
  - cmake
  - ninja
  - ccache
  - clang-tools=22
  - libhwy=1.4
  - openblas=0.3.34
  - onednn=3.13
  - flatbuffers=25
  - libprotobuf
  - nlohmann_json
  - cli11
  - gtest
  - benchmark
  - xxhash
  - fmt
  - clangxx=22
  - ruff
  - mypy
