#include "graph/signature.h"

namespace sd::graph {
namespace {

std::string_view bytesOf(const NDArray& dense) {
  return {reinterpret_cast<const char*>(dense.buffer()), static_cast<size_t>(dense.desc().bytes())};
}

bool isKey(const Program& program, size_t position, const NDArray& input) {
  return program.decidesShapes(program.inputs()[position]) && !isObject(input.dataType());
}

}  // namespace

Signature::Signature(const Program& program, InputArrays inputs) : program_(&program), inputs_(inputs.size()) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    inputs_[i] = {true, inputs[i]->desc()};
    if (isKey(program, i, *inputs[i])) inputs_[i].contents = inputs[i]->dup();
  }
}

bool Signature::matches(InputArrays inputs) const {
  return std::ranges::equal(inputs_, inputs, [](const Input& known, const NDArray* input) {
    if (input == nullptr) return !known.given;
    if (!known.given || known.desc != input->desc()) return false;
    if (!known.contents) return true;
    const std::string_view expected = bytesOf(*known.contents);
    return known.desc.isDense() ? expected == bytesOf(*input) : expected == bytesOf(input->dup());
  });
}

uint64_t Signature::hashOf(const Program& program, InputArrays inputs) {
  uint64_t hash = reinterpret_cast<uintptr_t>(&program);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    hash = mixHash(hash, graph::hashOf(inputs[i]->desc()));
    if (isKey(program, i, *inputs[i])) {
      hash = mixHash(hash, std::hash<std::string_view>()(bytesOf(inputs[i]->contiguous())));
    }
  }
  return hash;
}

}  // namespace sd::graph
