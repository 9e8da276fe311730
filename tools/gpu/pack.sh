#!/usr/bin/env bash
# pack.sh BUILD TOOLCHAIN FOLDER: gathers the GPU tests and benchmarks, with all that they need besides a Vulkan driver.
set -euo pipefail
build=$1 tools=$2 folder=$3
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
largest_mb=60

rm -rf "$folder"
mkdir -p "$folder"/{bin,lib,layers,ncnn,examples/digits}
cp "$build"/bin/{spindle,gpu_tests} "$folder/bin"
cp "$build"/lib/libspindle{,_vulkan}.so "$folder/lib"
cp "$root"/examples/digits/{digits.onnx,sample.npy} "$folder/examples/digits"
cp "$root"/benchmarks/{vulkan,ncnn_files}.py "$root/tools/gpu/run" "$folder"
cp "$tools/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json" "$folder/layers"
cp "$tools"/lib/{libVkLayer_khronos_validation.so,libvulkan.so.1} "$folder/lib"
ldd "$build"/bin/{spindle,gpu_tests} "$build/lib/libspindle_vulkan.so" "$tools/lib/libVkLayer_khronos_validation.so" |
  awk -v tools="$tools/" 'index($3, tools) == 1 && !seen[$1]++ { print $3 }' | xargs cp --target-directory "$folder/lib"
for file in "$folder"/{bin,lib}/*; do
  "$tools/bin/x86_64-conda-linux-gnu-strip" --strip-unneeded "$file"
  cmake -DLIBRARY="$file" -P "$root/tools/cmake/remove_rpath.cmake"
done

graphs=${SPINDLE_TEST_DATA:?must name the folder that holds ncnn/, with the graphs of its benchmark}/ncnn
cp "$graphs"/{squeezenet,shufflenet_v2,mobilenet_v2,mobilenet_v3,resnet18,resnet50,vision_transformer}.param "$graphs/LICENSE.txt" \
  "$folder/ncnn"

size=$(du --summarize --apparent-size --block-size=1MB "$folder" | cut -f 1)
echo "$folder: $size MB"
((size < largest_mb))
