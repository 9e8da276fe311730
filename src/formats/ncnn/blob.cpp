#include "formats/ncnn/blob.h"

namespace sd::formats::ncnn {

static Term vectorOf(Term any, const Term::Integers& values) { return any.vector({values.begin(), values.end()}); }

SmallVector<Extent> extentsOf(int rank) {
  using enum Extent;
  if (rank == 1) return {W};
  if (rank == 2) return {H, W};
  return rank == 3 ? SmallVector<Extent>{C, H, W} : SmallVector<Extent>{C, D, H, W};
}

Term Blob::image() const {
  if (rank == 3) return batched();
  if (rank == 4) throw badShape("its input must be an image, but has rank 4");
  return plain().reshape({1, lengths([](int rank) -> Term::Integers {
                            if (rank == 1) return {0, -1, -1};
                            return rank == 2 ? Term::Integers{-1, 0, 1} : axisOrder(rank);
                          })});
}

int64_t Blob::axis(int64_t axis) const {
  if (rank != kAnyRank) axis = normalizeAxis(axis, rank);
  return axis >= 0 && isBatched ? axis + 1 : axis;
}

Term Blob::byRank(FunctionRef<Term::Integers(int)> choose) const {
  if (rank != kAnyRank) return vectorOf(value, choose(rank));
  // All the choices in a row, and where each starts. A scalar has an empty one, and higher ranks are out of range.
  Term::Integers choices;
  Term::Integers bounds{0, 0};
  for (int each = 1; each <= kMostAxes; ++each) {
    const Term::Integers choice = choose(each);
    choices.append(choice.begin(), choice.end());
    bounds.push_back(std::ssize(choices));
  }
  const Term ownRank = plain().sizes().sizes();
  const Term starts = vectorOf(value, bounds);
  return vectorOf(value, choices).slice(0, starts.gather(ownRank), starts.gather(ownRank + 1));
}

Term Blob::lengths(FunctionRef<Term::Integers(int)> choose) const {
  return value.vector({value.sizes(isBatched ? 1 : 0), 1}).gather(byRank(choose));
}

Term Blob::length(Extent extent) const {
  if (extent == Extent::W && width > 0) return value.vector({width});
  return lengths([&](int rank) -> Term::Integers {
    const SmallVector<Extent> extents = extentsOf(rank);
    const int64_t position = std::ranges::find(extents, extent) - extents.begin();
    return {position < rank ? position : -1};
  });
}

Term Blob::perChannel(Term values) const {
  if (rank == kAnyRank) return values.alongAxis(axis(0), value);
  std::vector<graph::Sizes> shape(rank, 1);
  shape[0] = -1;
  return values.reshape(shape);
}

Term atLeastOneAxis(Term shape) { return shape.vector({shape, 1}).slice(0, 0, shape.sizes().max(shape.vector({1}))); }

}  // namespace sd::formats::ncnn
