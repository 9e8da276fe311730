#pragma once

#include "ops/declarable/declarable_op.h"

// Sequences never change: these ops give new ones, whose items share their elements with the inputs, as views do.
// A negative position counts from the end.
namespace sd::ops {

/// arrays: a sequence of them. I: the number of the element type, which only an empty sequence needs.
SD_DECLARE_OP(sequence_of);
/// sequence: the number of its items, as an i64 scalar.
SD_DECLARE_OP(sequence_length);
/// sequence, position: that item.
SD_DECLARE_OP(sequence_at);
/// sequence, array, position?: with the array added, by default at the end.
SD_DECLARE_OP(sequence_insert);
/// sequence, position?: without that item, by default the last.
SD_DECLARE_OP(sequence_erase);
/// x, lengths?: its parts along an axis. A scalar gives the length of all parts but the last; without it that is 1.
/// I: axis = 0. B: parts keep the axis even if no lengths are given = true.
SD_DECLARE_OP(split_to_sequence);
/// sequence: its items joined. I: axis = 0. B: the axis is a new one = false.
SD_DECLARE_OP(concat_sequence);

/// No inputs: an optional without a value.
SD_DECLARE_OP(optional_none);
/// x?: whether it is given and is not none, as a bool scalar.
SD_DECLARE_OP(optional_has_value);
/// x: itself. It fails if x is none.
SD_DECLARE_OP(optional_value);

}  // namespace sd::ops
