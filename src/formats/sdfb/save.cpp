#include <sdfb_generated.h>

#include <algorithm>

#include "formats/save_file.h"
#include "formats/sdfb/hash.h"
#include "formats/sdfb/sdfb.h"

namespace sd::formats::sdfb {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

/// The weights section as a list of borrowed parts, so that it is never in memory as a whole.
class Section {
 public:
  fb::Extent add(std::string_view bytes) {
    static constexpr char kZeros[kWeightAlignment] = {};
    const int64_t offset = roundUp(size_, kWeightAlignment);
    parts_.emplace_back(kZeros, offset - size_);
    parts_.push_back(bytes);
    size_ = offset + std::ssize(bytes);
    return {static_cast<uint64_t>(offset), bytes.size()};
  }

  fb::Extent add(const NDArray& array) {
    return add(bytesOf(array.desc().isDense() ? array : copies_.emplace_back(array.dup())));
  }

  std::vector<uint64_t> blockHashes() const {
    std::vector<uint64_t> hashes;
    forEachBlock(parts_, kBlockBytes, [&](std::string_view block) { hashes.push_back(hash(block)); });
    return hashes;
  }

  int64_t size() const { return size_; }
  const Parts& parts() const { return parts_; }

 private:
  Parts parts_;
  std::vector<NDArray> copies_;
  int64_t size_ = 0;
};

/// Gives each value's extent. Small constants go first: a run from packed weights reads biases and shapes but not the
/// large originals, and then shares few blocks with them.
std::vector<fb::Extent> addConstants(const std::vector<graph::Value>& values, Section& section) {
  std::vector<std::pair<const NDArray*, size_t>> constants;
  for (size_t id = 0; id < values.size(); ++id) {
    if (const auto& constant = values[id].constant) constants.emplace_back(&*constant, id);
  }
  std::ranges::stable_sort(constants, {}, [](const auto& entry) { return entry.first->desc().bytes(); });
  std::vector<fb::Extent> extents(values.size());
  for (const auto& [constant, id] : constants) extents[id] = section.add(*constant);
  return extents;
}

/// Leaves an empty list out of the file.
template <typename Stored, typename Items>
Offset<flatbuffers::Vector<Stored>> optionalList(FlatBufferBuilder& builder, const Items& items) {
  if (items.empty()) return 0;
  return builder.CreateVector<Stored>(items.size(), [&](size_t i) { return static_cast<Stored>(items[i]); });
}

Offset<fb::InputType> writeInputType(FlatBufferBuilder& builder, const graph::InputType& type) {
  const auto dtype = static_cast<uint8_t>(type.dtype);
  if (!type.dims) return fb::CreateInputType(builder, dtype);
  std::vector<Offset<fb::Dim>> dims;
  for (const graph::Dim& dim : *type.dims)
    dims.push_back(fb::CreateDim(builder, dim.size, builder.CreateString(dim.name)));
  return fb::CreateInputTypeDirect(builder, dtype, &dims);
}

Offset<fb::Value> writeValue(FlatBufferBuilder& builder, const graph::Value& value, const fb::Extent& extent) {
  Offset<fb::Tensor> constant;
  if (value.constant) {
    const TensorType& type = value.constant->desc();
    const auto shape = builder.CreateVector(type.shape.data(), type.shape.size());
    constant = fb::CreateTensor(builder, static_cast<uint8_t>(type.dtype), shape, &extent);
  }
  const Offset<fb::InputType> input = value.input ? writeInputType(builder, *value.input) : 0;
  return fb::CreateValue(builder, builder.CreateString(value.name), input, constant);
}

Offset<fb::Node> writeNode(FlatBufferBuilder& builder, const graph::Node& node) {
  return fb::CreateNode(
      builder, builder.CreateString(node.name), builder.CreateSharedString(node.op->name.data(), node.op->name.size()),
      builder.CreateVector(node.inputs), builder.CreateVector(node.outputs),
      optionalList<int64_t>(builder, node.args.iArgs), optionalList<double>(builder, node.args.tArgs),
      optionalList<uint8_t>(builder, node.args.bArgs), optionalList<uint8_t>(builder, node.args.dArgs));
}

}  // namespace

void save(const graph::Graph& graph, std::span<const graph::PackedWeight> packed, const std::filesystem::path& path) {
  FlatBufferBuilder builder;
  Section section;
  const std::vector<fb::Extent> extents = addConstants(graph.values(), section);
  std::vector<Offset<fb::Value>> values;
  for (const graph::Value& value : graph.values()) values.push_back(writeValue(builder, value, extents[values.size()]));
  std::vector<Offset<fb::Node>> nodes;
  for (const graph::Node& node : graph.nodes()) nodes.push_back(writeNode(builder, node));
  std::vector<Offset<fb::Packed>> cache;
  for (const graph::PackedWeight& weight : packed) {
    const fb::Extent extent =
        section.add(std::string_view(reinterpret_cast<const char*>(weight.data.get()), weight.bytes));
    cache.push_back(fb::CreatePacked(builder, builder.CreateString(weight.key), &extent));
  }
  const std::vector<uint64_t> hashes = section.blockHashes();
  fb::FinishSizePrefixedFileBuffer(builder, fb::CreateFileDirect(builder, kVersion, &values, &nodes, &graph.inputs(),
                                                                 &graph.outputs(), &cache, section.size(), &hashes));

  const std::string_view description(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
  const uint64_t checksum = hash(description);
  std::string checksumAndPadding(reinterpret_cast<const char*>(&checksum), sizeof checksum);
  checksumAndPadding.resize(weightsOffset(std::ssize(description)) - description.size());
  Parts parts{description, checksumAndPadding};
  parts.insert(parts.end(), section.parts().begin(), section.parts().end());
  saveFile(path, parts);
}

}  // namespace sd::formats::sdfb
