#pragma once

#include <cstdint>

#include "ops/declarable/op_def.h"

namespace sd::graph {

inline uint64_t mixHash(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 32);
}

inline uint64_t hashOf(const TensorDesc& desc) {
  auto hash = static_cast<uint64_t>(desc.dtype);
  for (size_t i = 0; i < desc.shape.size(); ++i) {
    hash = mixHash(hash, static_cast<uint64_t>(desc.shape[i]) + (static_cast<uint64_t>(desc.strides[i]) << 24));
  }
  return hash;
}

inline uint64_t hashOf(const ops::OpDef& op, const ops::OpArgs& args) {
  auto hash = static_cast<uint64_t>(reinterpret_cast<uintptr_t>(&op));
  for (const int64_t argument : args.iArgs) hash = mixHash(hash, argument);
  for (const double argument : args.tArgs) hash = mixHash(hash, std::bit_cast<uint64_t>(argument));
  return hash;
}

/// Unlike ==, this tells 0 from -0 and finds a NaN equal to itself.
inline bool identical(const ops::OpArgs& a, const ops::OpArgs& b) {
  const auto bits = [](double value) { return std::bit_cast<uint64_t>(value); };
  return a.iArgs == b.iArgs && a.bArgs == b.bArgs && a.dArgs == b.dArgs && a.sArgs == b.sArgs &&
         std::ranges::equal(a.tArgs, b.tArgs, {}, bits, bits);
}

struct DescHash {
  size_t operator()(const TensorDesc& desc) const { return hashOf(desc); }
};

}  // namespace sd::graph
