name: spindle-cross
channels:
  - conda-forge
dependencies:
  - gxx_linux-aarch64=15
  - sysroot_linux-aarch64=2.28
  - qemu-execve-aarch64=10
