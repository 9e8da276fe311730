#include <algorithm>
#include <cstring>

#include "array/ndarray_factory.h"
#include "formats/sdfb/checked_weights.h"
#include "formats/sdfb/hash.h"
#include "ops/declarable/registry.h"

namespace sd::formats::sdfb {
namespace {

using graph::kNoValue;
using graph::ValueId;

template <typename T>
T readAt(std::string_view bytes, size_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

Error cutShort(std::string_view bytes, uint64_t needed) {
  return badFile("the file is cut short: it has {} bytes, and needs at least {}", bytes.size(), needed);
}

/// Checks the description, and gives it with the weights section.
std::pair<const fb::File&, std::string_view> open(std::string_view bytes) {
  const int64_t size = int64_t{readAt<uint32_t>(bytes, 0)} + static_cast<int64_t>(sizeof(uint32_t));
  if (weightsOffset(size) > std::ssize(bytes)) throw cutShort(bytes, weightsOffset(size));
  if (size >= FLATBUFFERS_MAX_BUFFER_SIZE || hash(bytes.substr(0, size)) != readAt<uint64_t>(bytes, size)) {
    throw badFile("the file is damaged: the graph does not match its checksum");
  }
  // Each table takes several bytes, so this limit only stops files whose tables refer to one another without end.
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), size,
                                 {.max_tables = static_cast<flatbuffers::uoffset_t>(size)});
  if (!fb::VerifySizePrefixedFileBuffer(verifier)) throw badFile("the file is damaged: the graph is malformed");
  const fb::File& description = *fb::GetSizePrefixedFile(bytes.data());
  if (description.version() > kVersion) {
    throw unsupported("it has format version {}, and this Spindle reads up to {}", description.version(), kVersion);
  }
  const std::string_view section = bytes.substr(weightsOffset(size));
  if (description.weight_bytes() > section.size()) {
    throw cutShort(bytes, weightsOffset(size) + description.weight_bytes());
  }
  return {description, section.substr(0, description.weight_bytes())};
}

graph::InputType readInputType(const fb::InputType& stored) {
  const bool isSequence = dataTypeFromNumber(stored.dtype()) == DataType::SEQUENCE;
  graph::InputType type{dataTypeFromNumber(isSequence ? stored.item_dtype() : stored.dtype()), std::nullopt, isSequence,
                        stored.is_optional()};
  if (stored.dims() == nullptr) return type;
  auto& dims = type.dims.emplace();
  for (const fb::Dim* dim : *stored.dims()) dims.emplace_back(flatbuffers::GetString(dim->name())).size = dim->size();
  return type;
}

/// A list that the file leaves out is empty. The verifier aligns none to more than 4 bytes.
template <typename List, typename Stored>
List readList(const flatbuffers::Vector<Stored>* stored) {
  List list;
  for (size_t i = 0; stored != nullptr && i < stored->size(); ++i) {
    list.push_back(flatbuffers::ReadScalar<Stored>(stored->Data() + i * sizeof(Stored)));
  }
  return list;
}

template <typename Table>
using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;

std::vector<std::string> readStrings(const Tables<flatbuffers::String>* stored) {
  std::vector<std::string> strings;
  if (stored == nullptr) return strings;
  for (const flatbuffers::String* text : *stored) strings.push_back(text->str());
  return strings;
}

ops::OpArgs readArgs(const fb::Node& node) {
  ops::OpArgs args{.sArgs = readStrings(node.s_args())};
  args.iArgs = readList<decltype(args.iArgs)>(node.i_args());
  args.tArgs = readList<decltype(args.tArgs)>(node.t_args());
  args.bArgs = readList<decltype(args.bArgs)>(node.b_args());
  if (node.d_args() != nullptr) {
    for (const uint8_t number : *node.d_args()) args.dArgs.push_back(dataTypeFromNumber(number));
  }
  return args;
}

void listUnknownOps(const Tables<fb::Node>& nodes, std::vector<std::string_view>& unknown) {
  for (const fb::Node* node : nodes) {
    const std::string_view op = node->op()->string_view();
    if (ops::findOp(op) == nullptr && std::ranges::find(unknown, op) == unknown.end()) unknown.push_back(op);
    if (node->subgraphs() == nullptr) continue;
    for (const fb::Subgraph* subgraph : *node->subgraphs()) listUnknownOps(*subgraph->nodes(), unknown);
  }
}

/// Rebuilds a graph through its public builder, which checks it.
class GraphReader {
 public:
  GraphReader(const Tables<fb::Value>& values, const std::shared_ptr<const MappedFile>& file,
              const CheckedWeights& weights)
      : values_(values), file_(file), weights_(weights), ids_(values.size(), kNoValue) {}

  /// `description` is the file or a subgraph.
  template <typename Description>
  graph::Graph read(const Description& description) && {
    for (const int32_t index : *description.inputs()) addInput(index);
    for (int32_t index = 0; index < std::ssize(ids_); ++index) {
      const fb::Value& value = stored(index);
      if (value.constant() == nullptr || value.input() != nullptr) continue;
      ids_[index] = graph_.addConstant(readTensor(*value.constant()), value.name()->str());
    }
    for (int32_t index = 0; index < std::ssize(ids_); ++index) {
      if (stored(index).is_variable()) graph_.markVariable(defined(index));
    }
    for (const fb::Node* node : *description.nodes()) addNode(*node);
    for (const int32_t index : *description.outputs()) {
      const fb::InputType* declared = stored(index).declared();
      graph_.addOutput(defined(index), declared != nullptr ? std::optional(readInputType(*declared)) : std::nullopt);
    }
    return std::move(graph_);
  }

 private:
  const fb::Value& stored(int32_t index) const {
    if (index < 0 || index >= std::ssize(ids_)) throw badFile("the graph has no value {}", index);
    return *values_.Get(index);
  }

  /// Moves the captured values from the end of `inputs` into the subgraphs.
  std::vector<graph::Graph> readSubgraphs(const Tables<fb::Subgraph>& list, std::vector<ValueId>& inputs) const {
    std::vector<graph::Graph> subgraphs(list.size());
    for (size_t i = subgraphs.size(); i-- > 0;) {
      const fb::Subgraph& subgraph = *list.Get(i);
      if (subgraph.captures()->size() > inputs.size()) throw badFile("a subgraph captures more than its node reads");
      const size_t kept = inputs.size() - subgraph.captures()->size();
      GraphReader reader(*subgraph.values(), file_, weights_);
      size_t next = kept;
      for (const int32_t index : *subgraph.captures()) {
        const std::string name = reader.stored(index).name()->str();
        reader.ids_[index] = reader.graph_.capture(inputs[next++], name);
      }
      inputs.resize(kept);
      subgraphs[i] = std::move(reader).read(subgraph);
    }
    return subgraphs;
  }

  ValueId defined(int32_t index) const {
    const fb::Value& value = stored(index);
    if (ids_[index] == kNoValue) throw badFile("'{}' is used before it is defined", value.name()->string_view());
    return ids_[index];
  }

  NDArray readTensor(const fb::Tensor& tensor) const {
    const TensorType type{dataTypeFromNumber(tensor.dtype()), readList<Shape>(tensor.shape())};
    if (type.dtype == DataType::UTF8) return NDArrayFactory::strings(type.shape, readStrings(tensor.strings()));
    const std::string_view bytes = weights_.bytesAt(*tensor.data());
    // Bools are read as they are borrowed.
    if (type.dtype == DataType::BOOL) weights_.verify(borrowStored(bytes, {DataType::UINT8, type.shape}, nullptr));
    return borrowStored(bytes, type, file_);
  }

  void addInput(int32_t index) {
    const fb::Value& value = stored(index);
    if (value.input() == nullptr) throw badFile("input '{}' has no type", value.name()->string_view());
    std::optional<NDArray> defaultValue;
    if (value.constant() != nullptr) defaultValue = readTensor(*value.constant());
    ids_[index] = graph_.addInput(value.name()->str(), readInputType(*value.input()), std::move(defaultValue));
  }

  void addNode(const fb::Node& node) {
    std::vector<ValueId> inputs;
    for (const int32_t index : *node.inputs()) inputs.push_back(index == kNoValue ? kNoValue : defined(index));
    std::vector<std::string> names;
    for (const int32_t index : *node.outputs()) names.push_back(stored(index).name()->str());
    const ops::OpDef& op = ops::opNamed(node.op()->string_view());
    const std::string name = flatbuffers::GetString(node.name());
    std::vector<ValueId> outputs;
    if (node.subgraphs() == nullptr) {
      outputs = graph_.addNode(op, std::move(inputs), readArgs(node), std::move(names), name);
    } else {
      std::vector<graph::Graph> subgraphs = readSubgraphs(*node.subgraphs(), inputs);
      outputs = graph_.addControl(op, std::move(inputs), readArgs(node), std::move(subgraphs), std::move(names), name);
    }
    for (size_t i = 0; i < outputs.size(); ++i) ids_[node.outputs()->Get(i)] = outputs[i];
  }

  const Tables<fb::Value>& values_;
  const std::shared_ptr<const MappedFile>& file_;
  const CheckedWeights& weights_;
  /// The new id of each stored value.
  std::vector<ValueId> ids_;
  graph::Graph graph_;
};

}  // namespace

bool recognizes(std::string_view bytes) {
  constexpr size_t kIdentifierOffset = 2 * sizeof(uint32_t);  // after the size and the root's offset
  return bytes.size() > kIdentifierOffset && bytes.substr(kIdentifierOffset).starts_with(fb::FileIdentifier());
}

graph::Graph load(const std::shared_ptr<const MappedFile>& file, const std::filesystem::path& path, int threads) {
  file->preferHugePages();
  const auto [description, section] = open(file->bytes());
  std::vector<std::string_view> unknown;
  listUnknownOps(*description.nodes(), unknown);
  if (!unknown.empty()) throw unsupported("unsupported ops: {}", unknown);
  const auto weights = std::make_shared<const CheckedWeights>(file, description, section, path.native(), threads);
  graph::Graph graph = GraphReader(*description.values(), file, *weights).read(description);
  graph.setWeightSource(weights);
  return graph;
}

}  // namespace sd::formats::sdfb
