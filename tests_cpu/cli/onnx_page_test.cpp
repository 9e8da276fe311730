// Runs ONNX's node cases, and keeps docs/onnx.md true. With SPINDLE_UPDATE_DOCS set, it rewrites that page.
#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "array/text.h"
#include "cli/cli_fixture.h"
#include "cli/generated_page.h"
#include "formats/onnx_ops.h"

namespace sd::test {
namespace {

using Names = std::vector<std::string>;

constexpr const char* kPage = "docs/onnx.md";

struct Excuse {
  std::string reason;
  /// Without "test_".
  Names cases;
  /// They may pass by luck.
  bool random = false;
};

const Excuse kExcuses[] = {
    {"They expect the numbers of NumPy's random stream, which the specification does not ask for.",
     {"bernoulli", "bernoulli_double", "bernoulli_double_expanded", "bernoulli_expanded", "bernoulli_seed",
      "bernoulli_seed_expanded", "training_dropout", "training_dropout_default", "training_dropout_default_mask",
      "training_dropout_mask"},
     true},
    {"ImageDecoder is refused: Spindle holds no image codecs.",
     {"image_decoder_decode_bmp_rgb", "image_decoder_decode_jpeg2k_rgb", "image_decoder_decode_jpeg_bgr",
      "image_decoder_decode_jpeg_grayscale", "image_decoder_decode_jpeg_rgb", "image_decoder_decode_png_rgb",
      "image_decoder_decode_pnm_rgb", "image_decoder_decode_tiff_rgb", "image_decoder_decode_webp_rgb"}},
    {"They expect a rounding error of 1.9e-7, past the tolerance, where the exact result is 0.",
     {"dft_inverse", "dft_inverse_opset19"}},
    {"They align corners to the length before it is rounded down. Spindle uses the result's own corners, as ONNX "
     "Runtime and ONNX 1.24's reference do.",
     {"resize_downsample_scales_cubic_align_corners", "resize_downsample_scales_linear_align_corners"}},
    {"It reads the indices as positions in another shape than the stated one. Spindle uses the stated shape, as ONNX "
     "Runtime and ONNX 1.24's reference do.",
     {"maxunpool_export_with_output_shape"}},
};

// Up to opset 27, those that are not imported and have no case.
const Names kOtherOps = {"ai.onnx.ml.CastMap",
                         "ai.onnx.ml.CategoryMapper",
                         "ai.onnx.ml.DictVectorizer",
                         "ai.onnx.ml.SVMClassifier",
                         "ai.onnx.ml.SVMRegressor",
                         "ai.onnx.ml.ZipMap",
                         "ai.onnx.preview.training.Gradient"};

// The values of one field of bytes in a well-formed protobuf message.
Names fieldsOf(std::string_view message, uint64_t number) {
  const auto varint = [&] {
    uint64_t value = 0;
    for (int shift = 0, more = 1; more != 0; shift += 7, message.remove_prefix(1)) {
      value |= static_cast<uint64_t>(message.at(0) & 127) << shift;
      more = message[0] & 128;
    }
    return value;
  };
  Names values;
  while (!message.empty()) {
    const uint64_t tag = varint();
    const uint64_t size = varint();  // or the value: a model, a graph and a node have no fields of fixed width
    if (tag % 8 != 2) continue;
    if (tag / 8 == number) values.emplace_back(message.substr(0, size));
    message.remove_prefix(size);
  }
  return values;
}

std::set<std::string> opsOf(const std::string& model) {
  std::set<std::string> ops;
  for (const std::string& node : fieldsOf(fieldsOf(model, 7).at(0), 1)) {
    const Names domain = fieldsOf(node, 7);
    ops.insert((domain.empty() || domain[0].empty() ? "" : domain[0] + ".") + fieldsOf(node, 4).at(0));
  }
  return ops;
}

struct Tally {
  int passed = 0;
  int cases = 0;
};

std::string writePage(const Tally& all, std::map<std::string, Tally> byOp) {
  std::string page = formatText(
      "# ONNX ops\n\nSpindle passes {} of the {} node cases of ONNX 1.22 (`spindle check`). Each op follows the "
      "model's "
      "opset,\nfrom 6 to 27. [formats.md](formats.md) gives the limits and the choices that ONNX leaves open.\n\n"
      "A test writes this page when `SPINDLE_UPDATE_DOCS` is set, and otherwise fails if it is stale.\n\n"
      "## Cases that do not pass\n\n| Cases | Reason |\n|---|---|\n",
      all.passed, all.cases);
  for (const Excuse& excuse : kExcuses) {
    for (size_t i = 0; i < excuse.cases.size(); ++i)
      page += formatText("{}`{}`", i == 0 ? "| " : ", ", excuse.cases[i]);
    page += formatText(" | {} |\n", excuse.reason);
  }
  page +=
      "\n## Ops\n\nA case counts for each op at the top of its graph, unless it spells out another op's function.\n\n"
      "| Op | Status | Cases that pass |\n|---|---|---|\n";
  const std::vector<std::string_view> imported = formats::onnxOpTypes();
  for (const std::string_view op : imported) byOp[std::string(op)];
  for (const std::string& op : kOtherOps) byOp[op];
  for (const auto& [op, tally] : byOp) {
    page += formatText("| {} | {} | {} |\n", op, std::ranges::binary_search(imported, op) ? "runs" : "refused",
                       tally.cases == 0 ? "no cases" : formatText("{} of {}", tally.passed, tally.cases));
  }
  return page;
}

TEST_F(Cli, OnnxNodeCasesMatchTheirPage) {
  const auto archive = findTestData("onnx-node-1.22.tar.xz");
  if (!archive) GTEST_SKIP() << "SPINDLE_TEST_DATA has no onnx-node-1.22.tar.xz";
  const std::string cases = folder / "cases";
  std::filesystem::create_directory(cases);
  ASSERT_EQ(execute({CMAKE_PROGRAM, "-E", "chdir", cases, CMAKE_PROGRAM, "-E", "tar", "xf", *archive}).status, 0);

  std::map<std::string, const Excuse*> excused;
  for (const Excuse& excuse : kExcuses) {
    for (const std::string& name : excuse.cases) excused["test_" + name] = &excuse;
  }
  Tally all;
  std::map<std::string, Tally> byOp;
  std::istringstream lines(spindle({"check", cases}).out);
  for (std::string line; std::getline(lines, line);) {
    const size_t start = line.find(cases);
    if (start == std::string::npos) continue;
    const std::filesystem::path path = line.substr(start, line.find(':', start + cases.size()) - start);
    const std::string name = path.filename();
    const bool expected = !excused.contains(name);
    if (expected || !excused[name]->random) {
      EXPECT_EQ(line.starts_with("PASS"), expected) << line;
    }
    all = {all.passed + expected, all.cases + 1};
    if (name.find("_expanded") != std::string::npos) continue;
    for (const std::string& op : opsOf(readFile(path / "model.onnx")))
      byOp[op] = {byOp[op].passed + expected, byOp[op].cases + 1};
  }
  expectPageIs(kPage, writePage(all, byOp));
}

}  // namespace
}  // namespace sd::test
