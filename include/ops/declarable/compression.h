#pragma once

#include "ops/declarable/declarable_op.h"

// Threshold encoding, which sends only the large elements of a gradient to other machines and keeps the rest for later.
// The code is libnd4j's: an INT32 vector of the number of entries, x's length, the threshold's bits as an f32, a zero,
// and then for each entry its place in c order plus 1, with the element's sign.
namespace sd::ops {

/// x: what remains of x once the threshold is taken from each element that reaches it, and the code of those elements.
/// T: the threshold. I: the most entries = all; the first ones are taken.
SD_DECLARE_OP(encode_threshold);
/// x, code: x with the threshold added or taken at each entry.
SD_DECLARE_OP(decode_threshold);

}  // namespace sd::ops
