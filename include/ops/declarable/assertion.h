#pragma once

#include "ops/declarable/declarable_op.h"

namespace sd::ops {

/// condition, messages: true. It fails with the messages, which are arrays of any type, unless the condition holds
/// throughout.
SD_DECLARE_OP(Assert);

}  // namespace sd::ops
