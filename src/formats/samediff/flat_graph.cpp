#include "formats/samediff/flat_graph.h"

#include <cstring>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "array/ndarray_factory.h"
#include "flat_graph_generated.h"
#include "formats/node_limit.h"
#include "formats/samediff/samediff.h"

namespace sd::formats::samediff {
namespace {

using Kind = FlatValue::Kind;
using Names = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;

template <typename Root>
const Root& verified(std::string_view bytes) {
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) throw badFile("a SameDiff graph cannot reach 2 GiB");
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(),
                                 {.max_tables = static_cast<flatbuffers::uoffset_t>(bytes.size())});
  if (!verifier.VerifyBuffer<Root>(nullptr)) throw badFile("the SameDiff graph is damaged or cut short");
  return *flatbuffers::GetRoot<Root>(bytes.data());
}

void checkLayout(std::string_view bytes) {
  checkNodeCount(flatbuffers::VectorLength(verified<fb::NodeCount>(bytes).nodes()));
  const auto* nodes = verified<fb::AnyGraph>(bytes).nodes();
  if (nodes == nullptr || nodes->empty()) return;
  if (!reinterpret_cast<const flatbuffers::Table*>(nodes->Get(0))->CheckField(fb::Node::VT_OP)) {
    throw unsupported("it is a SameDiff graph in the 2018 layout (1.0.0-beta or older); save it with a newer ND4J");
  }
}

std::optional<DataType> typeOf(int8_t number) {
  const bool isKnown = number == 1 || number == 3 || (number >= 5 && number <= 14) || number == 17 || number == 50;
  return isKnown ? std::optional(static_cast<DataType>(number)) : std::nullopt;
}

template <typename Word, typename Swap>
void copySwapped(std::string_view from, std::byte* to, const Swap& swap) {
  for (size_t i = 0; i < from.size(); i += sizeof(Word)) {
    Word word;
    std::memcpy(&word, from.data() + i, sizeof word);
    word = swap(word);
    std::memcpy(to + i, &word, sizeof word);
  }
}

NDArray decodeNumbers(std::string_view data, const TensorType& type, char order, bool bigEndian) {
  if (std::ssize(data) != type.bytes()) throw badFile("{} takes {} bytes, not {}", type, type.bytes(), data.size());
  NDArray array = NDArray::allocate(type, order);
  std::byte* to = array.buffer();
  switch (bigEndian ? sizeOf(type.dtype) : 1) {
    case 2: copySwapped<uint16_t>(data, to, [](uint16_t word) { return __builtin_bswap16(word); }); break;
    case 4: copySwapped<uint32_t>(data, to, [](uint32_t word) { return __builtin_bswap32(word); }); break;
    case 8: copySwapped<uint64_t>(data, to, [](uint64_t word) { return __builtin_bswap64(word); }); break;
    default:
      copySwapped<uint8_t>(data, to, [&](uint8_t byte) { return type.dtype == DataType::BOOL ? byte != 0 : byte; });
  }
  return order == 'c' ? array : array.dup();
}

// Offsets come before the text: little-endian ones, or in older files a count and offsets that are big-endian.
NDArray decodeStrings(std::string_view data, const Shape& shape) {
  const auto count = static_cast<uint64_t>(elementCount(shape));
  const auto word = [&](uint64_t i) {
    if (i >= data.size() / 8) throw badFile("an array of strings is cut short");
    uint64_t value = 0;
    std::memcpy(&value, data.data() + 8 * i, 8);
    return value;
  };
  const uint64_t skipped = word(0) == 0 ? 0 : 1;
  const auto offset = [&](uint64_t i) { return skipped == 0 ? word(i) : __builtin_bswap64(word(i + 1)); };
  offset(count);
  const std::string_view text = data.substr(8 * (count + 1 + skipped));
  std::vector<std::string> strings;
  for (uint64_t i = 0; i < count; ++i) {
    if (offset(i) > offset(i + 1) || offset(i + 1) > text.size()) throw badFile("a string lies outside its array");
    strings.emplace_back(text.substr(offset(i), offset(i + 1) - offset(i)));
  }
  return NDArrayFactory::strings(shape, std::move(strings));
}

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : file_(verified<fb::Graph>(bytes)), budget_(4 * std::ssize(bytes)) {}

  FlatGraph run() && {
    for (const fb::Variable* variable : each(file_.variables())) addValue(*variable);
    for (const fb::Node* node : each(file_.nodes())) addNode(*node);
    if (graph_.values.empty()) throw badFile("the SameDiff graph is empty");
    ValueIndex value = 0;
    for (const fb::Variable* variable : each(file_.variables())) {
      FlatValue& entry = graph_.values[value++];
      if (entry.kind == Kind::Result && entry.node == kNone) throw badFile("no node gives the value '{}'", entry.name);
      addControl(entry.node == kNone ? entry.after : graph_.nodes[entry.node].after, variable->after_nodes());
    }
    auto node = graph_.nodes.begin();
    for (const fb::Node* stored : each(file_.nodes())) connect(*node++, *stored);
    for (const fb::Id* id : each(file_.outputs())) graph_.outputs.push_back(valueWithId(id->node(), id->output()));
    readLabels();
    return std::move(graph_);
  }

 private:
  using Id = std::pair<int32_t, int32_t>;

  // Many tables may refer to one list, so a small file could otherwise fill any memory.
  void spend(size_t bytes) {
    budget_ -= static_cast<int64_t>(bytes);
    if (budget_ < 0) throw badFile("the graph's tables overlap");
  }
  template <typename T>
  const flatbuffers::Vector<T>& each(const flatbuffers::Vector<T>* list) {
    static constexpr flatbuffers::uoffset_t kEmpty[2] = {};
    if (list == nullptr) return *reinterpret_cast<const flatbuffers::Vector<T>*>(kEmpty);
    spend(list->size() * sizeof(T));
    return *list;
  }
  // Element by element, since lists need not be aligned.
  template <typename List, typename T>
  void append(List& to, const flatbuffers::Vector<T>* list) {
    const flatbuffers::Vector<T>& from = each(list);
    for (size_t i = 0; i < from.size(); ++i) {
      T value;
      std::memcpy(&value, from.Data() + i * sizeof value, sizeof value);
      to.push_back(static_cast<typename List::value_type>(value));
    }
  }
  std::string text(const flatbuffers::String* stored) {
    spend(stored == nullptr ? 0 : stored->size());
    return flatbuffers::GetString(stored);
  }

  NDArray decodeArray(const fb::Array& stored, std::optional<DataType> declared) {
    constexpr int64_t kEmptyFlag = 8;
    SmallVector<int64_t> info;
    append(info, stored.shape_info());
    const int64_t rank = info.empty() ? -1 : info[0];
    if (rank < 0 || rank > kMaxRank || std::ssize(info) < 2 * rank + 4) throw badFile("its array has no valid shape");
    Shape shape(info.begin() + 1, info.begin() + 1 + rank);
    checkShape(shape);
    const auto& bytes = each(stored.data());
    const std::string_view data(reinterpret_cast<const char*>(bytes.Data()), bytes.size());
    const bool isEmpty = data.empty() && (elementCount(shape) == 0 || (info[2 * rank + 1] & kEmptyFlag) != 0);
    const std::optional<DataType> type = isEmpty && declared ? declared : typeOf(stored.dtype());
    if (!type) throw unsupported("its array has the element type {}", int{stored.dtype()});
    if (isEmpty) return NDArray::allocate({*type, elementCount(shape) == 0 ? shape : Shape{0}});
    if (type == DataType::UTF8) return decodeStrings(data, shape);
    return decodeNumbers(data, {*type, shape}, info[2 * rank + 3] == 'f' ? 'f' : 'c', stored.big_endian());
  }

  void addValue(const fb::Variable& stored) {
    const auto index = static_cast<ValueIndex>(graph_.values.size());
    FlatValue& value = graph_.values.emplace_back(
        FlatValue{text(stored.name()), static_cast<Kind>(stored.kind()), typeOf(stored.dtype())});
    try {
      if (value.name.empty() || stored.id() == nullptr) throw badFile("it has no name or no id");
      if (!byName_.emplace(value.name, index).second ||
          !byId_.emplace(Id{stored.id()->node(), stored.id()->output()}, index).second) {
        throw badFile("another variable has its name or its id");
      }
      if (stored.kind() < 0 || value.kind > Kind::Placeholder)
        throw unsupported("it is a sequence, or of a later kind");
      if (value.kind == Kind::Result) return;
      append(value.shape, stored.shape());
      if (stored.value() != nullptr) value.contents = decodeArray(*stored.value(), value.type);
      if (value.contents) value.type = value.contents->dataType();
      if (!value.contents && value.kind != Kind::Placeholder) throw badFile("it has no array");
      if (!value.type) throw unsupported("it has the element type {}", int{stored.dtype()});
    } catch (const Error& error) {
      throw error.within(formatText("variable '{}'", value.name));
    }
  }

  void addNode(const fb::Node& stored) {
    const auto index = static_cast<int32_t>(graph_.nodes.size());
    FlatNode& node =
        graph_.nodes.emplace_back(FlatNode{text(stored.name()), text(stored.op()), Family{stored.family()}});
    append(node.args.iArgs, stored.integers());
    append(node.args.tArgs, stored.floats());
    append(node.args.bArgs, stored.bools());
    append(node.axes, stored.axes());
    for (const int8_t number : each(stored.types()))
      node.args.dArgs.push_back(typeOf(number).value_or(DataType::FLOAT32));
    if (stored.scalar() != nullptr) node.scalar = decodeArray(*stored.scalar(), std::nullopt);
    for (const fb::Property* property : each(stored.properties())) {
      SmallVector<int64_t>& values = node.properties[text(property->name())];
      append(values, property->ints());
      append(values, property->longs());
      append(values, property->bools());
    }
    for (auto found = byId_.lower_bound({stored.id(), 0});
         found != byId_.end() && found->first == Id{stored.id(), node.outputs.size()}; ++found) {
      FlatValue& value = graph_.values[found->second];
      // ND4J lets a result be turned into a constant or a variable, and keeps its node.
      if (value.kind != Kind::Result) break;
      if (value.node != kNone) throw badFile("two nodes have the id {}", stored.id());
      value.node = index;
      node.outputs.push_back(found->second);
    }
    if (!node.outputs.empty()) byNodeName_.emplace(node.name, node.outputs[0]);
  }

  ValueIndex valueWithId(int32_t node, int32_t output) const {
    const auto found = byId_.find({node, output});
    if (found == byId_.end()) throw badFile("no variable has the id {}:{}", node, output);
    return found->second;
  }

  // Writers name variables and nodes alike here.
  void addControl(ValueIndices& after, const Names* names) {
    for (const flatbuffers::String* stored : each(names)) {
      const std::string name = text(stored);
      const auto& table = byName_.contains(name) ? byName_ : byNodeName_;
      if (const auto found = table.find(name); found != table.end()) after.push_back(found->second);
    }
  }

  void connect(FlatNode& node, const fb::Node& stored) {
    try {
      for (const fb::Id* id : each(stored.inputs())) node.inputs.push_back(valueWithId(id->node(), id->output()));
      if (stored.inputs() == nullptr) {
        for (const int32_t id : each(stored.input_nodes())) node.inputs.push_back(valueWithId(id, 0));
      }
    } catch (const Error& error) {
      throw error.within(formatText("node '{}'", node.name));
    }
    addControl(node.after, stored.after_variables());
    addControl(node.after, stored.after_more_variables());
  }

  void readLabels() {
    const auto config = nlohmann::json::parse(text(file_.training_config()), nullptr, /*allow_exceptions=*/false);
    for (const char* key : {"dataSetLabelMapping", "dataSetLabelMaskMapping"}) {
      if (!config.contains(key)) continue;
      for (const nlohmann::json& name : config[key]) {
        const auto found = name.is_string() ? byName_.find(name.get<std::string>()) : byName_.end();
        if (found != byName_.end()) graph_.labels.push_back(found->second);
      }
    }
  }

  const fb::Graph& file_;
  int64_t budget_;
  FlatGraph graph_;
  std::map<Id, ValueIndex> byId_;
  std::unordered_map<std::string, ValueIndex> byName_;
  std::unordered_map<std::string, ValueIndex> byNodeName_;
};

}  // namespace

int64_t FlatNode::property(std::string_view key, int64_t fallback) const {
  const auto found = properties.find(key);
  return found == properties.end() || found->second.empty() ? fallback : found->second[0];
}

bool recognizes(std::string_view bytes) {
  // Only the root's vtable and padding lie before it.
  constexpr uint32_t kLatestRoot = 128;
  uint32_t root = 0;
  if (bytes.size() < 2 * sizeof root) return false;
  std::memcpy(&root, bytes.data(), sizeof root);
  return root >= sizeof root && root <= kLatestRoot && root % sizeof root == 0;
}

FlatGraph decodeFlatGraph(std::string_view bytes) {
  checkLayout(bytes);
  return Decoder(bytes).run();
}

}  // namespace sd::formats::samediff
