#pragma once

#include <filesystem>
#include <span>

#include "formats/mapped_file.h"
#include "graph/model.h"

namespace sd::formats::sdfb {

inline constexpr uint32_t kVersion = 1;
/// Each block of the weights section has its own hash, so that only weights in use need be read.
inline constexpr int64_t kBlockBytes = int64_t{64} << 10;
inline constexpr int64_t kWeightAlignment = 64;

/// Where the weights section starts, after a description of this size and its hash.
constexpr int64_t weightsOffset(int64_t descriptionBytes) {
  constexpr int64_t kPageBytes = 4096;
  return roundUp(descriptionBytes + static_cast<int64_t>(sizeof(uint64_t)), kPageBytes);
}

bool recognizes(std::string_view bytes);
/// `path` is for the errors that checking weights may raise later.
graph::Graph load(const std::shared_ptr<const MappedFile>& file, const std::filesystem::path& path, int threads);
void save(const graph::Graph& graph, std::span<const graph::PackedWeight> packed, const std::filesystem::path& path);

}  // namespace sd::formats::sdfb
