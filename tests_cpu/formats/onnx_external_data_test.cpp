#include <fstream>

#include "formats/model_files.h"
#include "support/arrays.h"
#include "support/files.h"
#include "support/onnx_writer.h"

namespace sd::test::onnx {
namespace {
namespace fs = std::filesystem;

constexpr float kValues[] = {1, 2, 3, 4};

class OnnxExternalData : public ::testing::Test {
 protected:
  fs::path writeModel(const fs::path& name, const std::string& location, const std::string& offset = "0") {
    return folder.write(name,
                        ModelWriter().initializer(externalTensor("w", {4}, location, offset)).output("w").bytes());
  }
  static NDArray weights(const fs::path& model) { return formats::loadModel(model).run(graph::NamedArrays{}).at("w"); }

  ScratchFolder folder;
  const std::string data{reinterpret_cast<const char*>(kValues), sizeof kValues};
  const NDArray expected = NDArrayFactory::create<float>('c', {4}, kValues);
};

TEST_F(OnnxExternalData, LoadsFromAFolderWithAnyName) {
  folder.write("模型 😀/data/w.bin", "x" + data);
  EXPECT_ARRAY_EQ(weights(writeModel("模型 😀/model.onnx", "data/w.bin", "1")), expected);
}

TEST_F(OnnxExternalData, ReadsPast4GiB) {
  constexpr int64_t kOffset = (int64_t{1} << 32) + 4096;
  std::ofstream(folder / "w.bin", std::ios::binary).seekp(kOffset) << data;
  EXPECT_ARRAY_EQ(weights(writeModel("model.onnx", "w.bin", std::to_string(kOffset))), expected);
}

TEST_F(OnnxExternalData, FollowsTheLinksOfAModelCache) {
  fs::create_directory(folder / "snapshot");
  fs::create_symlink(writeModel("blobs/1", "w.bin"), folder / "snapshot/model.onnx");
  fs::create_symlink(folder.write("blobs/2", data), folder / "snapshot/w.bin");
  EXPECT_ARRAY_EQ(weights(folder / "snapshot/model.onnx"), expected);
}

TEST_F(OnnxExternalData, StaysInsideTheModelsFolder) {
  const fs::path outside = folder.write("inner2/outside.bin", data);
  EXPECT_FAILS(weights(writeModel("inner/model.onnx", "../inner2/outside.bin")), "inside the model's folder");
  EXPECT_FAILS(weights(writeModel("inner/model.onnx", outside)), "inside the model's folder");
  fs::create_symlink(outside, folder / "inner/file");
  EXPECT_FAILS(weights(writeModel("inner/model.onnx", "file")), "outside the model's folder");
  fs::create_directory_symlink(outside.parent_path(), folder / "inner/folder");
  EXPECT_FAILS(weights(writeModel("inner/model.onnx", "folder/outside.bin")), "outside the model's folder");
}

TEST_F(OnnxExternalData, ErrorsNameTheTensor) {
  EXPECT_FAILS(weights(writeModel("model.onnx", "w.bin")), "tensor 'w': external data 'w.bin': No such file");
  folder.write("w.bin", data);
  EXPECT_FAILS(weights(writeModel("model.onnx", "w.bin", "4")), "tensor 'w': 16 bytes at offset 4 pass the end");
  EXPECT_FAILS(weights(writeModel("model.onnx", "w.bin", "18446744073709551615")), "pass the end");
  EXPECT_FAILS(weights(writeModel("model.onnx", "w.bin", "-4")), "not a byte count");
}

}  // namespace
}  // namespace sd::test::onnx
