#include "ops/declarable/registry.h"

#include <algorithm>

#include "ops/composed.h"
#include "ops/declarable/block_matmul.h"
#include "ops/declarable/ops.h"

namespace sd::ops {

std::span<const OpDef* const> allOps() {
  static const std::vector<const OpDef*> sorted = [] {
    std::vector<const OpDef*> defs{
#define SD_OP(NAME) &NAME::kDef,
#include "ops/op_list.h"
#undef SD_OP
    };
    std::ranges::copy(composedOps(), std::back_inserter(defs));
    std::ranges::sort(defs, {}, &OpDef::name);
    return defs;
  }();
  return sorted;
}

const OpDef* findOp(std::string_view name) {
  const std::span<const OpDef* const> defs = allOps();
  const auto found = std::ranges::lower_bound(defs, name, {}, &OpDef::name);
  return found != defs.end() && (*found)->name == name ? *found : nullptr;
}

const OpDef& opNamed(std::string_view name) {
  const OpDef* def = findOp(name);
  if (def == nullptr) throw unsupported("there is no op named '{}'", name);
  return *def;
}

}  // namespace sd::ops
