#include "cli/cli_fixture.h"
#include "cli/generated_page.h"

namespace sd::test {
namespace {

TEST_F(Cli, TheOpReferenceIsWhatTheCommandLists) {
  expectPageIs(
      "docs/ops.md",
      "# Ops\n\n"
      "Each line gives an op's inputs, its arguments and its meaning. `?` marks what may be left out. Arguments "
      "are\npositional within their kind: I (integers), T (reals), B (flags), D (types) and S (strings). The "
      "headers in\n[include/ops/declarable](../include/ops/declarable) give the details.\n\n"
      "A test writes this page from `spindle ops` when `SPINDLE_UPDATE_DOCS` is set, and otherwise fails if it "
      "is stale.\n\n```text\n" +
          succeed({"ops"}) + "```\n");
}

}  // namespace
}  // namespace sd::test
