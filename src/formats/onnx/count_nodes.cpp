#include "formats/onnx/count_nodes.h"

#include <optional>

#include "formats/node_limit.h"

namespace sd::formats::onnx {
namespace {

enum class Message : uint8_t { Model, Function, Graph, Node, Attribute };

/// The fields of onnx.proto that lead to nodes.
constexpr struct {
  Message outer;
  uint64_t field;
  Message inner;
} kWaysToNodes[] = {
    {Message::Model, 7, Message::Graph},    {Message::Model, 25, Message::Function},
    {Message::Function, 7, Message::Node},  {Message::Graph, 1, Message::Node},
    {Message::Node, 5, Message::Attribute}, {Message::Attribute, 6, Message::Graph},
};

/// The parser goes no deeper.
constexpr int kDeepest = 100;

uint64_t takeVarint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

/// The size of the field's payload, which `bytes` then starts with.
std::optional<uint64_t> takePayloadSize(uint64_t tag, std::string_view& bytes) {
  switch (tag % 8) {
    case 0: takeVarint(bytes); return 0;
    case 1: return 8;
    case 2: return takeVarint(bytes);
    case 3:
    case 4: return 0;  // the ends of a group
    case 5: return 4;
    default: return std::nullopt;
  }
}

void countNodes(const MappedFile& file, Message message, std::string_view bytes, int depth, int64_t& nodes) {
  if (message == Message::Node) {
    checkNodeCount(++nodes);
    // Or the file's own pages would fill memory. Few real models get this far.
    if (nodes % (1 << 15) == 0) file.evict(file.bytes().substr(0, bytes.data() - file.bytes().data()));
  }
  while (!bytes.empty() && depth < kDeepest) {
    const uint64_t tag = takeVarint(bytes);
    const std::optional<uint64_t> size = takePayloadSize(tag, bytes);
    if (tag < 8 || !size || *size > bytes.size()) return;
    for (const auto& way : kWaysToNodes) {
      if (way.outer == message && tag == way.field * 8 + 2)
        countNodes(file, way.inner, bytes.substr(0, *size), depth + 1, nodes);
    }
    bytes.remove_prefix(*size);
  }
}

}  // namespace

void checkNodeLimit(const MappedFile& model) {
  int64_t nodes = 0;
  countNodes(model, Message::Model, model.bytes(), 0, nodes);
}

}  // namespace sd::formats::onnx
