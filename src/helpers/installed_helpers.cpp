#include "helpers/cpu_helper.h"

namespace sd::ops {

std::span<const Helper* const> installedHelpers() {
  static const Helper* const helpers[] = {&cpu::helper()};
  return helpers;
}

}  // namespace sd::ops
