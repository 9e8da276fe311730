#include "ops/declarable/sequences.h"

#include "array/ndarray_factory.h"
#include "ops/common/rules.h"
#include "ops/declarable/assembly.h"

namespace sd::ops {
namespace {

using Arrays = std::vector<NDArray>;

// Input i as a position from 0 to `last`, which it is if the input is left out.
int64_t positionAmong(const OpCall& call, size_t i, int64_t last) {
  const int64_t count = std::ssize(call.value(0).items());
  if (last < 0) throw badArgument("the sequence is empty");
  if (!call.has(i)) return last;
  checkOneElement(call, i);
  const int64_t position = inRange(call.integers(i)[0], -count, last, "the position");
  return position < 0 ? position + count : position;
}

Arrays construct(const OpCall& call, const KernelOptions& /*options*/) {
  Arrays items;
  for (size_t i = 0; i < call.inputs.size(); ++i) items.push_back(call.value(i));
  const DataType type = items.empty() ? dataTypeFromNumber(call.args.i(0)) : items[0].dataType();
  return {NDArrayFactory::sequence(type, std::move(items))};
}

Arrays length(const OpCall& call, const KernelOptions& /*options*/) {
  return {NDArrayFactory::scalar<int64_t>(std::ssize(call.value(0).items()))};
}

Arrays itemAt(const OpCall& call, const KernelOptions& /*options*/) {
  const Arrays& items = call.value(0).items();
  return {items[positionAmong(call, 1, std::ssize(items) - 1)]};
}

Arrays insert(const OpCall& call, const KernelOptions& /*options*/) {
  const Arrays& old = call.value(0).items();
  Arrays items;
  items.reserve(old.size() + 1);
  items.assign(old.begin(), old.end());
  items.insert(items.begin() + positionAmong(call, 2, std::ssize(old)), call.value(1));
  return {NDArrayFactory::sequence(call.value(0).itemType(), std::move(items))};
}

Arrays erase(const OpCall& call, const KernelOptions& /*options*/) {
  Arrays items = call.value(0).items();
  items.erase(items.begin() + positionAmong(call, 1, std::ssize(items) - 1));
  return {NDArrayFactory::sequence(call.value(0).itemType(), std::move(items))};
}

Arrays split(const OpCall& call, const KernelOptions& /*options*/) {
  constexpr int64_t kMostItems = int64_t{1} << 24;
  const NDArray& x = call.value(0);
  const int axis = normalizeAxis(call.args.i(0, 0), x.rankOf());
  const int64_t total = x.shape()[axis];
  SmallVector<int64_t> lengths = call.has(1) ? call.integers(1) : SmallVector<int64_t>{1};
  if (!call.has(1) || call.input(1).rank() == 0) {
    const int64_t each = inRange(lengths[0], 1, kMaxElements, "the length of a part");
    lengths = SmallVector<int64_t>(inRange(total / each, 0, kMostItems, "the number of parts"), each);
    if (total % each != 0) lengths.push_back(total % each);
  }
  Arrays items;
  int64_t begin = 0;
  for (const int64_t length : lengths) {
    const NDArray part = x.slice(axis, begin, begin + inRange(length, 0, total - begin, "the length of a part"));
    Shape shape = part.shape();
    if (!call.has(1) && !call.args.b(0, true)) shape.eraseAt(axis);
    items.push_back(part.reshape(shape));
    begin += length;
  }
  if (begin != total) throw badShape("lengths {} do not add up to the {} of axis {}", lengths, total, axis);
  return {NDArrayFactory::sequence(x.dataType(), std::move(items))};
}

Arrays join(const OpCall& call, const KernelOptions& options) {
  Arrays items = call.value(0).items();
  if (items.empty()) throw badArgument("the sequence is empty");
  const int64_t axis = call.args.i(0, 0);
  DeclarableOp::Inputs inputs;
  for (NDArray& item : items) {
    Shape shape = item.shape();
    if (call.args.b(0, false)) shape.insertAt(normalizeAxis(axis, item.rankOf() + 1), 1);
    inputs.push_back(&(item = item.reshape(shape)));
  }
  return concat().evaluate(inputs, {.iArgs = {axis}}, options);
}

Arrays none(const OpCall& /*call*/, const KernelOptions& /*options*/) { return {NDArrayFactory::none()}; }

Arrays hasValue(const OpCall& call, const KernelOptions& /*options*/) {
  return {NDArrayFactory::scalar(call.has(0) && !call.value(0).isNone())};
}

Arrays value(const OpCall& call, const KernelOptions& /*options*/) {
  if (call.value(0).isNone()) throw badArgument("the optional has no value");
  return {call.value(0)};
}

constexpr OpDef define(std::string_view name, std::string_view summary, int minInputs, int maxInputs,
                       Arrays (*compute)(const OpCall&, const KernelOptions&)) {
  return {.name = name,
          .summary = summary,
          .minInputs = minInputs,
          .maxInputs = maxInputs,
          .elements = ElementUse::Any,
          .compute = compute};
}

}  // namespace

const OpDef sequence_of::kDef =
    define("sequence_of", "arrays: a sequence of them. I: the type's number, if there are none", 0, OpDef::kVariadic,
           construct);
const OpDef sequence_length::kDef = define("sequence_length", "sequence: the number of its items", 1, 1, length);
const OpDef sequence_at::kDef = define("sequence_at", "sequence, position: that item", 2, 2, itemAt);
const OpDef sequence_insert::kDef =
    define("sequence_insert", "sequence, array, position?: with the array added, by default at the end", 2, 3, insert);
const OpDef sequence_erase::kDef =
    define("sequence_erase", "sequence, position?: without that item, by default the last", 1, 2, erase);
const OpDef split_to_sequence::kDef = define(
    "split_to_sequence", "x, lengths?: its parts along an axis. I: axis = 0. B: keep the axis = true", 1, 2, split);
const OpDef concat_sequence::kDef =
    define("concat_sequence", "sequence: its items joined. I: axis = 0. B: the axis is new", 1, 1, join);
const OpDef optional_none::kDef = define("optional_none", "no inputs: an optional without a value", 0, 0, none);
const OpDef optional_has_value::kDef = define("optional_has_value", "x?: whether it is not none", 0, 1, hasValue);
const OpDef optional_value::kDef = define("optional_value", "x: itself, which must not be none", 1, 1, value);

}  // namespace sd::ops
