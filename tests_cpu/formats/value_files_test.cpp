#include <fstream>

#include "formats/array_files.h"
#include "formats/model_files.h"
#include "support/arrays.h"
#include "support/files.h"
#include "support/onnx_writer.h"

namespace sd::test {
namespace {

using namespace std::string_literals;
using formats::loadArray;
using formats::saveArray;

class ValueFiles : public ::testing::Test {
 protected:
  NDArray roundTrip(const NDArray& value, const std::string& name, const graph::ValueType& type = {}) {
    saveArray(value, folder / name, "v", type);
    return loadArray(folder / name, type);
  }
  NDArray loadNpy(const std::string& fields, const std::string& data) {
    const std::string header = "{" + fields + "}\n";
    return loadArray(folder.write("a.npy", "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data));
  }
  ScratchFolder folder;
};

TEST_F(ValueFiles, KeepStrings) {
  const NDArray text = strings({2, 2}, {"", "模型 😀", "a\0b"s, "é"}).transpose();
  for (const char* name : {"a.pb", "a.npy"}) EXPECT_ARRAY_EQ(roundTrip(text, name), text);
  const NDArray bytes = strings({}, {"\xff"});
  EXPECT_ARRAY_EQ(roundTrip(bytes, "a.pb"), bytes);
  EXPECT_FAILS(roundTrip(bytes, "a.npy"), "not UTF-8");
}

TEST_F(ValueFiles, NpyReadsNumpysKindsOfString) {
  EXPECT_ARRAY_EQ(loadNpy("'descr': '|S2', 'fortran_order': True, 'shape': (2, 2)", "a\0b\0ccd\0"s),
                  strings({2, 2}, {"a", "cc", "b", "d"}));
  EXPECT_ARRAY_EQ(loadNpy("'descr': '>U1', 'fortran_order': False, 'shape': ()", "\0\0\0\xe9"s), strings({}, {"é"}));
  EXPECT_FAILS(loadNpy("'descr': '<U1', 'fortran_order': False, 'shape': ()", "\xff\xff\xff\xff"), "Unicode");
  EXPECT_FAILS(loadNpy("'descr': '<U9000000000000000000', 'fortran_order': False, 'shape': (9999999999,)", ""),
               "cut short");
  EXPECT_FAILS(loadNpy("'descr': '|O', 'fortran_order': False, 'shape': (1,)", ""), "astype(str)");
}

TEST_F(ValueFiles, PbKeepsSequencesAndOptionals) {
  const NDArray x = array({2}, {1, 2});
  const NDArray list = floatSequence({x, array({}, {3})});
  for (const bool isOptional : {false, true}) {
    const graph::ValueType type{.isSequence = true, .isOptional = isOptional};
    for (const NDArray& value : {list, floatSequence({})}) EXPECT_ARRAY_EQ(roundTrip(value, "a.pb", type), value);
  }
  for (const NDArray& value : {x, NDArrayFactory::none()})
    EXPECT_ARRAY_EQ(roundTrip(value, "a.pb", {.isOptional = true}), value);
  // An optional's value may also be given bare.
  saveArray(list, folder / "list.pb");
  saveArray(x, folder / "x.pb");
  EXPECT_ARRAY_EQ(loadArray(folder / "list.pb", {.isSequence = true, .isOptional = true}), list);
  EXPECT_ARRAY_EQ(loadArray(folder / "x.pb", {.isOptional = true}), x);
  EXPECT_FAILS(loadArray(folder / "x.pb", {.isSequence = true}), "not a whole ONNX sequence");
  EXPECT_FAILS(saveArray(list, folder / "a.npy"), "cannot hold sequence");
}

TEST_F(ValueFiles, PbPacksNarrowTypesFromTheLowBits) {
  constexpr int kInt4 = 22;
  constexpr int kUint2 = 25;
  const auto load = [&](int type, int64_t count, const std::string& bytes) {
    return loadArray(folder.write("in.pb", onnx::tensorHeader("", type, {count}) + onnx::bytesField(9, bytes)));
  };
  const NDArray nibbles = load(kInt4, 3, "\x87\x0f");
  EXPECT_EQ(nibbles.toVector<int>(), (std::vector{7, -8, -1}));
  const NDArray pairs = load(kUint2, 5, "\xe4\x02");
  EXPECT_EQ(pairs.toVector<int>(), (std::vector{0, 1, 2, 3, 2}));
  for (const NDArray& value : {nibbles, pairs}) EXPECT_ARRAY_EQ(roundTrip(value, "a.pb"), value);
  EXPECT_FAILS(load(kInt4, 5, "\x87\x0f"), "takes 3 bytes, but 2 are stored");
}

// Memory that is not a mapped file would be zeroed if its pages were let go after packing.
TEST_F(ValueFiles, AModelInMemoryIsLeftAsItWas) {
  const NDArray w = random({256, 256});
  const NDArray x = random({20, 256});
  const auto onnxFile = folder.write("m.onnx", onnx::ModelWriter()
                                                   .input("x", {20, 256})
                                                   .initializer(onnx::tensor("w", w))
                                                   .node("MatMul", {"x", "w"}, {"y"})
                                                   .output("y")
                                                   .bytes());
  formats::saveGraph(formats::loadGraph(onnxFile), folder / "m.sdfb");
  const NDArray expected = formats::loadModel(onnxFile).run({{"x", x}}).at("y");
  for (const auto& path : {onnxFile, folder / "m.sdfb"}) {
    const auto bytes = std::make_shared<std::string>("?" + readFile(path));
    const auto odd = std::as_bytes(std::span(*bytes).subspan(1));
    EXPECT_ARRAY_EQ(graph::Model(formats::loadGraph(odd, bytes)).run({{"x", x}}).at("y"), expected);
    EXPECT_TRUE(*bytes == "?" + readFile(path));
    const graph::Graph copied = formats::loadGraph(odd);
    std::ranges::fill(*bytes, 0);
    EXPECT_ARRAY_EQ(graph::Model(copied).run({{"x", x}}).at("y"), expected);
  }
}

TEST_F(ValueFiles, AModelInMemoryReadsExternalDataOnlyFromTheFolderGiven) {
  const auto load = [](const std::string& location, const std::filesystem::path& dataFolder) {
    const std::string bytes =
        onnx::ModelWriter().initializer(onnx::externalTensor("w", {1}, location)).output("w").bytes();
    return graph::Model(formats::loadGraph(std::as_bytes(std::span(bytes)), nullptr, dataFolder));
  };
  folder.write("data/w.bin", "\0\0\x80\x3f"s);
  std::filesystem::create_symlink(folder.write("outside.bin", "1234"), folder / "data/link.bin");
  EXPECT_ARRAY_EQ(load("w.bin", folder / "data").run(graph::NamedArrays{}).at("w"), array({1}, {1}));
  EXPECT_FAILS(load("w.bin", {}), "needs to be told the folder");
  EXPECT_FAILS(load("link.bin", folder / "data"), "outside the model's folder");
}

TEST_F(ValueFiles, ThreeGibibytesOfWeightsAreSavedAndLoaded) {
  constexpr int64_t kRows = 3 << 26;
  const auto data = folder.write("w.bin", "");
  std::filesystem::resize_file(data, (kRows - 1) * 16);
  const float last[] = {1, 2, 3, 4};
  std::ofstream(data, std::ios::app | std::ios::binary).write(reinterpret_cast<const char*>(last), sizeof last);
  const auto model = onnx::ModelWriter()
                         .input("i", {1}, onnx::kInt64)
                         .initializer(onnx::externalTensor("w", {kRows, 4}, "w.bin"))
                         .node("Gather", {"w", "i"}, {"y"})
                         .output("y");
  formats::saveGraph(formats::loadGraph(folder.write("m.onnx", model.bytes())), folder / "m.sdfb");
  EXPECT_ARRAY_EQ(formats::loadModel(folder / "m.sdfb").run({{"i", array<int64_t>({1}, {-1})}}).at("y"),
                  array({1, 4}, {1, 2, 3, 4}));
}

}  // namespace
}  // namespace sd::test
