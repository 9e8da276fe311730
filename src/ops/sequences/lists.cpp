#include "ops/declarable/lists.h"

#include <algorithm>
#include <functional>

#include "array/ndarray_factory.h"
#include "ops/common/rules.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/sequences.h"

namespace sd::ops {
namespace {

using Arrays = std::vector<NDArray>;
constexpr int64_t kMostPlaces = int64_t{1} << 20;

// A shape that no real item has.
const Shape kUnwritten(6, 0);

bool isWritten(const NDArray& item) { return item.shape() != kUnwritten; }

const NDArray& listOf(const OpCall& call) {
  for (size_t i = call.inputs.size(); i-- > static_cast<size_t>(call.def.minInputs);) {
    if (call.has(i) && call.value(i).isSequence()) return call.value(i);
  }
  return call.value(0);
}

int64_t oneInteger(const OpCall& call, size_t i) {
  checkOneElement(call, i);
  return call.integers(i)[0];
}

// Input 1, where the one index -1 stands for the first `count` places.
SmallVector<int64_t> indicesOf(const OpCall& call, int64_t count) {
  SmallVector<int64_t> indices = call.integers(1);
  if (indices != SmallVector<int64_t>{-1}) return indices;
  indices.clear();
  for (int64_t i = 0; i < inRange(count, 0, kMostPlaces, "the number of items"); ++i) indices.push_back(i);
  return indices;
}

const NDArray& itemAt(const Arrays& items, int64_t index) {
  const NDArray& item = items[normalizeIndex(index, std::ssize(items))];
  if (!isWritten(item)) throw badArgument("item {} of the list has not been written", index);
  return item;
}

// The first write decides the type.
Arrays written(const OpCall& call, const SmallVector<int64_t>& indices, const Arrays& values, DataType type) {
  if (indices.size() != values.size()) throw badShape("{} values go to {} places", values.size(), indices.size());
  if (type >= DataType::SEQUENCE) throw badType("a list holds arrays, not {}", type);
  const NDArray& list = listOf(call);
  Arrays items = list.items();
  const NDArray blank = NDArray::allocate({type, kUnwritten});
  if (list.itemType() != type) std::ranges::replace_if(items, std::not_fn(isWritten), blank);
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t index = indices[i] < 0 ? indices[i] + std::ssize(items) + 1 : indices[i];
    if (inRange(index, 0, kMostPlaces - 1, "the index") >= std::ssize(items)) items.resize(index + 1, blank);
    items[index] = values[i];
  }
  return {NDArrayFactory::sequence(type, std::move(items))};
}

Arrays joined(const NDArray& list, Arrays items, bool stacked, const KernelOptions& options) {
  if (items.empty()) return {NDArray::allocate({list.itemType(), {0}})};
  const NDArray sequence = NDArrayFactory::sequence(list.itemType(), std::move(items));
  return concat_sequence().evaluate({&sequence}, {.bArgs = {stacked}}, options);
}

Arrays create(const OpCall& call, const KernelOptions& /*options*/) {
  const int64_t size = inRange(call.has(0) ? oneInteger(call, 0) : 0, 0, kMostPlaces, "the size");
  const NDArray blank = NDArray::allocate({DataType::FLOAT32, kUnwritten});
  return Arrays(2, NDArrayFactory::sequence(blank.dataType(), Arrays(size, blank)));
}

Arrays write(const OpCall& call, const KernelOptions& /*options*/) {
  return written(call, {oneInteger(call, 1)}, {call.value(2)}, call.input(2).dtype);
}

Arrays read(const OpCall& call, const KernelOptions& /*options*/) {
  return {itemAt(listOf(call).items(), oneInteger(call, 1))};
}

Arrays scatter(const OpCall& call, const KernelOptions& options) {
  const NDArray rows = split_to_sequence().evaluate({&call.value(2)}, {.bArgs = {false}}, options)[0];
  return written(call, indicesOf(call, std::ssize(rows.items())), rows.items(), rows.itemType());
}

Arrays gatherItems(const OpCall& call, const KernelOptions& options) {
  const NDArray& list = listOf(call);
  Arrays items;
  for (const int64_t index : indicesOf(call, std::ssize(list.items()))) items.push_back(itemAt(list.items(), index));
  return joined(list, std::move(items), true, options);
}

Arrays splitRows(const OpCall& call, const KernelOptions& options) {
  const NDArray blocks = split_to_sequence().evaluate({&call.value(1), &call.value(2)}, {}, options)[0];
  SmallVector<int64_t> indices;
  while (indices.size() < blocks.items().size()) indices.push_back(std::ssize(indices));
  return written(call, indices, blocks.items(), blocks.itemType());
}

Arrays concatItems(const OpCall& call, const KernelOptions& options) {
  Arrays items;
  std::ranges::copy_if(listOf(call).items(), std::back_inserter(items), isWritten);
  return joined(listOf(call), std::move(items), false, options);
}

Arrays count(const OpCall& call, const KernelOptions& /*options*/) {
  return {NDArrayFactory::scalar<int64_t>(std::ssize(listOf(call).items()))};
}

constexpr OpDef define(std::string_view name, std::string_view summary, int inputs,
                       Arrays (*compute)(const OpCall&, const KernelOptions&)) {
  return {.name = name,
          .summary = summary,
          .minInputs = inputs,
          .maxInputs = inputs + 2,
          .elements = ElementUse::Any,
          .compute = compute};
}

}  // namespace

const OpDef create_list::kDef = define("create_list", "size?: a list of unwritten places, and its flow", 0, create);
const OpDef write_list::kDef = define("write_list", "list, index, value: the list with that place written", 3, write);
const OpDef read_list::kDef = define("read_list", "list, index: that item", 2, read);
const OpDef scatter_list::kDef =
    define("scatter_list", "list, indices, values: the list with rows written", 3, scatter);
const OpDef gather_list::kDef = define("gather_list", "list, indices: those items, stacked", 2, gatherItems);
const OpDef split_list::kDef = define("split_list", "list, values, lengths: a list of blocks of rows", 3, splitRows);
const OpDef concat_list::kDef = define("concat_list", "list: its items, joined along their first axis", 1, concatItems);
const OpDef size_list::kDef = define("size_list", "list: its number of places", 1, count);

}  // namespace sd::ops
