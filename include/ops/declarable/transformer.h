#pragma once

#include "ops/declarable/declarable_op.h"

// What surrounds `attention` in a transformer. B is the batch, H the heads, S the tokens and D a head's size.
namespace sd::ops {

/// x, D?: x [B,H,S,D] or [B,S,H D], viewed as [B,S,H,D]. The second form needs D, or else I: H.
SD_DECLARE_OP(split_heads);
/// x [B,S,H,D], shape: undoes split_heads for an array that had this shape, of which only the rank counts.
SD_DECLARE_OP(merge_heads);

/// mask, like, length: what a mask adds to scores, in like's type. Bools give 0 where true and minus infinity where
/// false, and numbers stay as they are. Minus infinity fills the last axis up to that length.
SD_DECLARE_OP(additive_mask);

/// mask, shape [B,H,S,T]: bools that broadcast to that shape, true for the keys that count. The mask holds integers:
/// [B] ends, [2 B] ends and then starts, flags [B,T] or [B,S,T], or flags [B,1,M,M] of which rows T - S to T apply.
SD_DECLARE_OP(key_mask);

/// x [B,S,H,D], cos, sin: x with its first n pairs of values rotated. The tables broadcast to [B,S,n]. Pair i is values
/// i and n + i. B: interleaved = false, which makes it values 2 i and 2 i + 1.
SD_DECLARE_OP(rotary_embedding);

/// q [B,S,Hq,D], k [B,S,H,D], v [B,S,H,E], state? [B,H,D,E], decay?, beta?: gives [B,S,Hq,E] and the last state.
/// Each token multiplies the state by exp(decay), adds k' v to it and reads scale q state. With beta, v is first
/// replaced by beta (v - k state). The decay broadcasts to k, and beta to [B,S,H,1].
SD_DECLARE_OP(linear_attention);

struct LinearAttentionArgs {
  enum Input : size_t { kQueries, kKeys, kValues, kState, kDecay, kBeta };

  double scale = 1;

  /// T: scale, where 0 means 1 / sqrt(D).
  static LinearAttentionArgs from(const OpCall& call);
};

}  // namespace sd::ops
