#include <sdfb_generated.h>

#include <algorithm>
#include <map>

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

void listConstants(const graph::Graph& graph, std::vector<const NDArray*>& constants) {
  for (const graph::Value& value : graph.values()) {
    if (!value.constant || value.constant->dataType() == DataType::UTF8) continue;
    if (isObject(value.constant->dataType())) {
      throw unsupported("constant '{}' is of type {}, which .sdfb cannot hold", value.name, value.constant->dataType());
    }
    constants.push_back(&*value.constant);
  }
  for (const graph::Node& node : graph.nodes()) {
    for (const auto& subgraph : node.subgraphs) listConstants(*subgraph, constants);
  }
}

using Extents = std::map<const NDArray*, fb::Extent>;

/// Small constants go first: a run from packed weights reads biases and shapes but not the large originals, and then
/// shares few blocks with them. Elements that several subgraphs share are stored once.
Extents addConstants(const graph::Graph& graph, Section& section) {
  std::vector<const NDArray*> constants;
  listConstants(graph, constants);
  std::ranges::stable_sort(constants, {}, [](const NDArray* constant) { return constant->desc().bytes(); });
  Extents extents;
  std::map<const std::byte*, const NDArray*> byAddress;
  for (const NDArray* constant : constants) {
    const NDArray* first = byAddress.emplace(constant->buffer(), constant).first->second;
    extents[constant] =
        first != constant && first->desc() == constant->desc() ? extents[first] : section.add(*constant);
  }
  return extents;
}

/// Leaves an empty list out of the file.
template <typename Stored, typename Items>
Offset<flatbuffers::Vector<Stored>> optionalList(FlatBufferBuilder& builder, const Items& items) {
  if (items.empty()) return 0;
  return builder.CreateVector<Stored>(items.size(), [&](size_t i) { return static_cast<Stored>(items[i]); });
}

class GraphWriter {
 public:
  GraphWriter(FlatBufferBuilder& builder, Extents extents) : builder_(builder), extents_(std::move(extents)) {}

  std::vector<Offset<fb::Value>> valuesOf(const graph::Graph& graph) {
    std::vector<Offset<fb::Value>> values;
    for (const graph::Value& value : graph.values()) {
      const Offset<fb::Tensor> constant = value.constant ? write(*value.constant) : 0;
      const Offset<fb::InputType> input = value.input ? write(*value.input) : 0;
      const Offset<fb::InputType> declared = value.declared ? write(*value.declared) : 0;
      values.push_back(
          fb::CreateValue(builder_, builder_.CreateString(value.name), input, constant, declared, value.isVariable));
    }
    return values;
  }

  std::vector<Offset<fb::Node>> nodesOf(const graph::Graph& graph) {
    std::vector<Offset<fb::Node>> nodes;
    for (const graph::Node& node : graph.nodes()) nodes.push_back(write(node));
    return nodes;
  }

 private:
  Offset<fb::InputType> write(const graph::ValueType& type) {
    std::vector<Offset<fb::Dim>> dims;
    for (const graph::Dim& dim : type.dims.value_or(std::vector<graph::Dim>())) {
      dims.push_back(fb::CreateDim(builder_, dim.size, builder_.CreateString(dim.name)));
    }
    return fb::CreateInputTypeDirect(builder_, static_cast<uint8_t>(type.isSequence ? DataType::SEQUENCE : type.dtype),
                                     type.dims ? &dims : nullptr,
                                     type.isSequence ? static_cast<uint8_t>(type.dtype) : 0, type.isOptional);
  }

  Offset<fb::Tensor> write(const NDArray& constant) {
    const auto shape = builder_.CreateVector(constant.shape().data(), constant.shape().size());
    const auto strings =
        constant.dataType() == DataType::UTF8 ? builder_.CreateVectorOfStrings(constant.toStrings()) : 0;
    return fb::CreateTensor(builder_, static_cast<uint8_t>(constant.dataType()), shape, &extents_[&constant], strings);
  }

  Offset<fb::Node> write(const graph::Node& node) {
    std::vector<Offset<fb::Subgraph>> subgraphs;
    for (const auto& graph : node.subgraphs) {
      const auto values = valuesOf(*graph);
      const auto nodes = nodesOf(*graph);
      subgraphs.push_back(
          fb::CreateSubgraphDirect(builder_, &values, &nodes, &graph->inputs(), &graph->outputs(), &graph->captures()));
    }
    const ops::OpArgs& args = node.args;
    return fb::CreateNode(builder_, builder_.CreateString(node.name),
                          builder_.CreateSharedString(node.op->name.data(), node.op->name.size()),
                          builder_.CreateVector(node.inputs), builder_.CreateVector(node.outputs),
                          optionalList<int64_t>(builder_, args.iArgs), optionalList<double>(builder_, args.tArgs),
                          optionalList<uint8_t>(builder_, args.bArgs), optionalList<uint8_t>(builder_, args.dArgs),
                          args.sArgs.empty() ? 0 : builder_.CreateVectorOfStrings(args.sArgs),
                          subgraphs.empty() ? 0 : builder_.CreateVector(subgraphs));
  }

  FlatBufferBuilder& builder_;
  Extents extents_;
};

}  // namespace

void save(const graph::Graph& graph, std::span<const graph::PackedWeight> packed, const std::filesystem::path& path) {
  if (!graph.captures().empty()) throw badArgument("a graph that captures values can be saved only as a subgraph");
  FlatBufferBuilder builder;
  Section section;
  GraphWriter writer(builder, addConstants(graph, section));
  const auto values = writer.valuesOf(graph);
  const auto nodes = writer.nodesOf(graph);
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
