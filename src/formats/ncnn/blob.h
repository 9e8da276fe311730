#pragma once

#include "array/function_ref.h"
#include "graph/term.h"

namespace sd::formats::ncnn {

using graph::Term;

inline constexpr int kMostAxes = 4;

/// ncnn's names for axes. The shapes are [w], [h,w], [c,h,w] and [c,d,h,w].
enum class Extent { W, H, D, C };
/// The axes of a blob of this rank, outermost first.
SmallVector<Extent> extentsOf(int rank);

/// A tensor between two layers.
struct Blob {
  static constexpr int kAnyRank = 0;

  Term value;
  /// Files need not state their inputs' ranks. What depends on an unknown one is left to the planner.
  int rank = kAnyRank;
  /// `value` has a further first axis of length 1. Images stay in this form, which our ops take, so that no view lies
  /// between the nodes that a pass would fuse.
  bool isBatched = false;
  /// It holds i8, which its consumers do not quantise again.
  bool isQuantized = false;
  /// As after a ReLU, which spares its quantisation a clip.
  bool isNonNegative = false;
  /// pnnx wraps a product on more than two axes in Reshapes. These two let the next activation join it all the same:
  /// the length of w if a layer states it, and what a Reshape made `value` from.
  int64_t width = 0;
  struct {
    Term source;
    Term shape;
  } reshaping;

  /// In ncnn's shape.
  Term plain() const { return isBatched ? value.squeeze({0}) : value; }
  Term batched() const { return isBatched ? value : value.expand({0}); }
  /// As [1,c,h,w]. A matrix is one channel, and a vector is one pixel.
  Term image() const;
  /// Other floats of the same rank and form.
  Blob like(Term other) const { return {other, rank, isBatched}; }
  /// With a function applied to each element.
  Blob mapped(FunctionRef<Term(Term)> function) const {
    return like(reshaping.source ? function(reshaping.source).reshape({reshaping.shape}) : function(value));
  }
  /// One of ncnn's axes as an axis of `value`.
  int64_t axis(int64_t axis) const;

  /// The vector that `choose` gives for this blob's rank.
  Term byRank(FunctionRef<Term::Integers(int rank)> choose) const;
  /// The lengths of the axes that `choose` lists for this blob's rank, where -1 stands for a length of 1.
  Term lengths(FunctionRef<Term::Integers(int rank)> choose) const;
  /// As a vector; 1 if the blob has no such axis.
  Term length(Extent extent) const;
  /// A vector of values, shaped to broadcast along ncnn's axis 0 of `value`.
  Term perChannel(Term values) const;
};

inline Blob imageBlob(Term batched) { return {batched, 3, true}; }

/// A shape without axes becomes [1], since ncnn has no scalars.
Term atLeastOneAxis(Term shape);

}  // namespace sd::formats::ncnn
