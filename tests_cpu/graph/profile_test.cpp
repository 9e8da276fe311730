#include "graph/profile.h"

#include <nlohmann/json.hpp>

#include "graph/test_graph.h"

namespace sd::test {
namespace {

const std::string kOddName = "</title><script>\"a\" & b\n\x1b[2J\xff";

const graph::Profile& sampleProfile() {
  static const graph::Profile profile = [] {
    TestGraph g;
    const ValueId product = g.add<ops::matmul>({g.input({20, 30}), g.weights({30, 40})}, {}, kOddName);
    g.addOutput(g.add<ops::argmax>(
        {g.add<ops::cast>({g.add<ops::relu>({product})}, {.iArgs = {static_cast<int>(DataType::UINT64)}})}));
    return graph::profile(Model(g), g.feed, 5);
  }();
  return profile;
}

TEST(Profile, CountsWorkAndSaysWhoDeclined) {
  const graph::Profile& profile = sampleProfile();
  EXPECT_EQ(profile.runs, 5);
  ASSERT_EQ(profile.steps.size(), 3);
  const graph::StepProfile& matmul = profile.steps[0];
  EXPECT_EQ(matmul.fused, (Names{"matmul", "relu"}));
  EXPECT_EQ(matmul.flops, 2 * 20 * 30 * 40);
  EXPECT_EQ(matmul.bytes, 4 * (20 * 30 + 30 * 40 + 20 * 40));
  EXPECT_EQ(matmul.weightBytes, 4 * 30 * 40);
  EXPECT_GE(matmul.floorSeconds, static_cast<double>(matmul.flops) / profile.ceilings.flops);
  EXPECT_EQ(matmul.endSeconds, profile.steps[1].startSeconds);
  EXPECT_EQ(profile.steps[2].kernel, "reference");
  ASSERT_FALSE(profile.steps[2].refusals.empty());
  EXPECT_NE(toTable(profile).find(profile.steps[2].refusals[0]), std::string::npos);
}

TEST(Profile, NamesStayTextInEveryReport) {
  const graph::Profile& profile = sampleProfile();
  EXPECT_NE(toTable(profile).find("& b??[2J"), std::string::npos);
  const std::string page = toHtml(profile, kOddName);
  EXPECT_EQ(page.find("<script"), std::string::npos);
  EXPECT_NE(page.find("&#60;script&#62;&#34;a&#34; &#38; b"), std::string::npos);
  const nlohmann::json events = nlohmann::json::parse(toChromeTrace(profile))["traceEvents"];
  EXPECT_EQ(events[events.size() - 3]["name"], kOddName.substr(0, kOddName.size() - 1) + "\uFFFD");
}

}  // namespace
}  // namespace sd::test
