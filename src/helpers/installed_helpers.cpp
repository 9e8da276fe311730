#include "helpers/cpu_helper.h"
#include "helpers/library_helpers.h"
#include "ops/leading_helper.h"

namespace sd::ops {

std::span<const Helper* const> installedHelpers() {
  static const Helper* const helpers[] = {&cpu::helper(), &openblas::helper(), &onednn::helper()};
  return helpers;
}

std::string_view leadingHelper(const OpCall& call) {
  const bool leads = call.has(0) && onednn::leads(call.def, call.input(0).dtype, onednn::cpuMultipliesBf16());
  return leads ? onednn::helper().name() : "";
}

}  // namespace sd::ops
