#include "formats/array_files.h"

#include <sys/resource.h>

#include <csignal>

#include "support/arrays.h"
#include "support/files.h"
#include "support/onnx_writer.h"

namespace sd::test {
namespace {
namespace fs = std::filesystem;
using namespace std::string_literals;
using formats::loadArray;
using formats::saveArray;

std::string npy(const std::string& header, const std::string& data, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return "\x93NUMPY"s + version + '\0' + length + header + data;
}

class ArrayFiles : public ::testing::Test {
 protected:
  NDArray load(const std::string& bytes) { return loadArray(folder.write("array", bytes)); }
  ScratchFolder folder;
};

TEST_F(ArrayFiles, KeepEveryTypeShapeAndLayout) {
  using enum DataType;
  for (const DataType type : {BOOL, HALF, FLOAT32, DOUBLE, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64}) {
    for (const Shape& shape : {Shape{}, Shape{5}, Shape{0, 3}, Shape{2, 3, 4}}) {
      const NDArray values = random(shape, type, 0, 1);
      for (const NDArray& source : {values, values.dup('f'), scattered(values)}) {
        for (const char* name : {"a.npy", "a.pb"}) {
          saveArray(source, folder / name);
          EXPECT_ARRAY_EQ(loadArray(folder / name), values) << name;
        }
      }
    }
  }
}

TEST_F(ArrayFiles, NpyHasNumpysHeader) {
  saveArray(array<int16_t>({2}, {1, 2}), folder / "a.npy");
  std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2, ), }";
  header.resize(117, ' ');
  EXPECT_EQ(readFile(folder / "a.npy"), npy(header + '\n', "\1\0\2\0"s));
}

TEST_F(ArrayFiles, NpyReadsEitherOrderAndByteOrderInEveryVersion) {
  for (const char version : {'\1', '\2', '\3'}) {
    const NDArray loaded =
        load(npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2), }\n", "\0\1\0\2\0\3\1\0"s, version));
    EXPECT_ARRAY_EQ(loaded, array<int16_t>({2, 2}, {1, 3, 2, 256}));
    EXPECT_EQ(loaded.ordering(), 'f');
  }
}

TEST_F(ArrayFiles, NpyReadsOtherWritersHeaders) {
  EXPECT_ARRAY_EQ(load(npy(R"({"shape":(2L,),"fortran_order":False,"descr":"|b1"})", "\0\7"s)),
                  array<bool>({2}, {false, true}));
}

TEST_F(ArrayFiles, NpyErrorsNameTheCause) {
  const auto withType = [](const std::string& descr, const std::string& shape) {
    return npy("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}", "12345678");
  };
  EXPECT_FAILS(load(withType("'<c8'", "(1,)")), "element type '<c8'");
  EXPECT_FAILS(load(withType("'<c8'", "(1,)")), "element type '<c8'");
  EXPECT_FAILS(load(withType("[('a', '<f4')]", "(1,)")), "structured");
  EXPECT_FAILS(load(withType("'<f4'", "(3,)")), "cut short: 4 bytes of the data");
  EXPECT_FAILS(load(withType("'<f4'", "(-1,)")), "-1");
  EXPECT_FAILS(load(withType("'<f4'", "(4294967296, 4294967296)")), "4294967296");
  EXPECT_FAILS(load(npy("{'descr': '<f4'}", "")), "lacks");
  EXPECT_FAILS(load("1,2,3\n"), "neither a .npy file nor");
  EXPECT_FAILS(saveArray(random({2}, DataType::BFLOAT16), folder / "a.npy"), "cannot hold bf16");
}

TEST_F(ArrayFiles, EveryCutIsAnError) {
  for (const char* name : {"a.npy", "a.pb"}) {
    saveArray(random({2, 3}), folder / name);
    const std::string whole = readFile(folder / name);
    for (size_t size = 0; size < whole.size(); ++size) EXPECT_FAILS(load(whole.substr(0, size)), "array: ") << size;
  }
}

TEST_F(ArrayFiles, PbReadsTypedFields) {
  using namespace onnx;
  EXPECT_ARRAY_EQ(load(tensorHeader("", kFloat, {1}) + bytesField(4, "\0\0\x80\x3f"s)), array({1}, {1}));
  EXPECT_ARRAY_EQ(load(tensorHeader("", kInt64, {2}) + numberField(7, -5) + numberField(7, 6)),
                  array<int64_t>({2}, {-5, 6}));
  constexpr int kHalf = 10;
  EXPECT_ARRAY_EQ(load(tensorHeader("", kHalf, {}) + numberField(5, 0xc000)), array<float16>({}, {float16(-2)}));
  EXPECT_FAILS(load(tensorHeader("", kInt64, {2}) + numberField(7, 1)), "takes 2 values, but 1");
}

TEST_F(ArrayFiles, SavingKeepsLinksAndPermissions) {
  const fs::path target = folder.write("target.npy", "old");
  const fs::perms ownerOnly = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(target, ownerOnly);
  fs::create_symlink(target, folder / "link.npy");
  saveArray(array({1}, {7}), folder / "link.npy");
  EXPECT_TRUE(fs::is_symlink(folder / "link.npy"));
  EXPECT_ARRAY_EQ(loadArray(target), array({1}, {7}));
  EXPECT_EQ(fs::status(target).permissions(), ownerOnly);
}

TEST_F(ArrayFiles, AFailedSaveLeavesTheOldFileAndNothingElse) {
  const fs::path target = folder.write("a.npy", "old");
  const auto saveToFullDisk = [&] {
    const rlimit tiny{64, 64};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &tiny);
    std::_Exit(failsWith([&] { saveArray(NDArrayFactory::create<float>('c', {100}), target); }, "cannot write") ? 0
                                                                                                                : 1);
  };
  EXPECT_EXIT(saveToFullDisk(), ::testing::ExitedWithCode(0), "");
  EXPECT_EQ(readFile(target), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(target.parent_path()), {}), 1);
  EXPECT_FAILS(saveArray(random({1}), folder / "absent/a.npy"), "absent/a.npy: cannot create: No such file");
  EXPECT_FAILS(saveArray(random({1}), "/dev/full"), "cannot write: No space left on device");
}

TEST_F(ArrayFiles, AKilledSaveLeavesTheOldFile) {
  const fs::path target = folder.write("a.npy", "old");
  const auto dieWhileWriting = [&] {
    const rlimit tiny{64, 64};
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
    setrlimit(RLIMIT_FSIZE, &tiny);
    saveArray(NDArrayFactory::create<float>('c', {100}), target);
  };
  EXPECT_EXIT(dieWhileWriting(), ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(readFile(target), "old");
}

}  // namespace
}  // namespace sd::test
