#pragma once

#include <functional>

#include "formats/onnx/term.h"

// What the attention ops of all domains share. Heads are [B,S,H,D]: batch, tokens, heads and a head's size.
namespace sd::formats::onnx {

/// [B,S,H D] or [B,H,S,D] as heads.
Term splitHeads(Term x, int64_t heads);
/// Heads in the form that `like` has.
Term mergeHeads(Term x, Term like);
/// Between heads and the [B,H,S,D] of caches.
inline Term swapHeads(Term x) { return x.permute({0, 2, 1, 3}); }

/// The parts of an attention. The optional ones broadcast to the scores, which are [B,H,S,T].
struct Attention {
  /// Several heads of queries may share one of keys and values.
  Term queries;
  /// These two are [B,H,T,D].
  Term keys;
  Term values;
  /// 0 means 1 / sqrt(D).
  double scale = 0;
  /// If positive, the scores pass through a tanh that levels off here.
  double softcap = 0;
  /// Added to the scores.
  Term bias;
  Term secondBias;
  /// False for the keys that a query cannot see. One that sees none gives zeros.
  Term visible;
  /// A further score in each softmax, which has no value.
  Term sink;

  /// Scores as they are scaled, capped, masked and made into probabilities.
  enum class Stage { Scaled, Capped, Masked, Probabilities };
  /// Sees the scores at each stage, and may replace them. Like a softcap or a sink, it rules out the fused kernel.
  std::function<Term(Stage, Term)> visit;

  /// Appends the keys and values to caches, if there are any.
  void follow(Term pastKeys, Term pastValues);
  /// The positions of the queries among the keys, as [S,1] or for an offset of [B] as [B,1,S,1].
  Term queryPositions(Term offset) const;
  Term keyPositions() const { return keys.size(2).count(); }
  Term scoreShape() const;

  /// As heads.
  Term result() const;
};

}  // namespace sd::formats::onnx
