#include <cstring>

#include "array/ndarray_factory.h"
#include "graph/evaluate.h"
#include "graph/execution.h"
#include "ops/declarable/control.h"

namespace sd::graph {
namespace {

using Values = std::vector<NDArray>;

// A view without `axis`, at one position along it.
NDArray sliceAt(const NDArray& array, int axis, int64_t position) {
  TensorDesc desc = array.desc();
  desc.shape.eraseAt(axis);
  desc.strides.eraseAt(axis);
  return array.view(desc, position * array.strides()[axis]);
}

// Puts arrays of one type behind each other, as they come, so that their own memory can be used again.
class Stack {
 public:
  /// There will be `most` arrays at most, and exactly that many if `isCertain`.
  Stack(int64_t most, bool isCertain) : most_(most), first_(isCertain ? most : std::min<int64_t>(most, 16)) {}

  void push(const NDArray& item) {
    if (count_ == 0) item_ = item.desc();
    if (item_ != item.desc())
      throw badShape("a stacked output was {} at first, but is {} in turn {}", item_, item.desc(), count_);
    if (count_ == all_.shape()[0]) {
      const NDArray grown = NDArray::allocate(stacked(item_, count_ == 0 ? first_ : std::min(2 * count_, most_)));
      if (count_ > 0) grown.slice(0, 0, count_).assign(all_);
      all_ = grown;
    }
    if (item.desc().isDense() && !isObject(item_.dtype) && !item.isEmpty()) {
      std::memcpy(all_.buffer() + count_ * item_.bytes(), item.buffer(), item_.bytes());
    } else {
      sliceAt(all_, 0, count_).assign(item);
    }
    ++count_;
  }

  /// Without a single array, only `declared` tells the type.
  NDArray finish(const std::optional<ValueType>& declared, ops::ScanArgs::Way way = {}) const {
    TensorType type{declared ? declared->dtype : DataType::FLOAT32};
    if (declared && declared->dims) {
      for (const Dim& dim : *declared->dims) type.shape.push_back(std::max<int64_t>(dim.size, 0));
    }
    const NDArray all = count_ == 0     ? NDArray::allocate(stacked(type, 0))
                        : way.backwards ? all_.slice(0, count_ - 1, -1, -1)
                                        : all_.slice(0, 0, count_);
    AxisOrder order = axisOrder(all.rankOf());
    order.eraseAt(0);
    order.insertAt(normalizeAxis(way.axis, all.rankOf()), 0);
    return all.permute(order);
  }

 private:
  static TensorType stacked(TensorType type, int64_t count) {
    type.shape.insertAt(0, count);
    return type;
  }

  int64_t most_;
  int64_t first_;
  int64_t count_ = 0;
  TensorType item_;
  NDArray all_;
};

class Control {
 public:
  Control(const Stage& stage, Execution& execution) : stage_(stage), body_(stage.routines[0]), run_(execution) {}

  Values branch() {
    const Routine& taken = stage_.routines[truthOf(run_.get(stage_.inputs[0])) ? 0 : 1];
    run_.runRoutine(taken);
    Values results = valuesOf(taken.outputs);
    run_.release(taken.released);
    return results;
  }

  Values loop() {
    const NDArray* limit = run_.find(stage_.inputs[0]);
    if (limit != nullptr && (limit->lengthOf() != 1 || !isInteger(limit->dataType()))) {
      throw badType("the limit must be one integer, not {}", limit->desc());
    }
    const int64_t most = limit != nullptr ? limit->e<int64_t>(0) : std::numeric_limits<int64_t>::max();
    const bool hasCondition = stage_.inputs[1] != kNoValue;
    NDArray condition = hasCondition ? run_.get(stage_.inputs[1]) : NDArrayFactory::scalar(true);
    Values carried = valuesOf(std::span(stage_.inputs).subspan(2));
    const size_t firstStacked = 1 + carried.size();
    std::vector<Stack> stacks(body_.outputs.size() - firstStacked, Stack(most, false));
    NDArray counter;
    for (int64_t turn = 0; turn < most && (!hasCondition || truthOf(condition)); ++turn) {
      if (!counter.isSoleOwner()) counter = NDArray::allocate({DataType::INT64, {}});
      *counter.bufferAsT<int64_t>() = turn;
      run_.set(body_.inputs[0], counter);
      run_.set(body_.inputs[1], condition);
      for (size_t i = 0; i < carried.size(); ++i) run_.set(body_.inputs[2 + i], std::move(carried[i]));
      run_.runRoutine(body_);
      condition = run_.get(body_.outputs[0]);
      collect(1, carried, stacks);
    }
    for (size_t i = 0; i < stacks.size(); ++i) carried.push_back(stacks[i].finish(declaredType(firstStacked + i)));
    return carried;
  }

  Values scan() {
    const auto args = ops::ScanArgs::from(stage_.node->args);
    const Values inputs = valuesOf(stage_.inputs);
    if (!args.batched) return scanOnce(args, inputs);
    const int64_t batch = commonLength(inputs, std::vector<ops::ScanArgs::Way>(inputs.size()));
    std::vector<Stack> stacks(stage_.outputs.size(), Stack(batch, true));
    for (int64_t row = 0; row < batch; ++row) {
      Values rows;
      for (const NDArray& input : inputs) rows.push_back(sliceAt(input, 0, row));
      const Values results = scanOnce(args, rows);
      for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push(results[i]);
    }
    Values results;
    for (const Stack& stack : stacks) results.push_back(stack.finish(declaredType(results.size())));
    return results;
  }

  Values sequenceMap() {
    const Values inputs = valuesOf(stage_.inputs);
    const size_t count = inputs[0].items().size();
    for (const NDArray& input : inputs) {
      if (!input.isSequence() || input.items().size() == count) continue;
      throw badShape("the sequences have {} and {} items", count, input.items().size());
    }
    std::vector<Values> items(body_.outputs.size());
    for (size_t item = 0; item < count; ++item) {
      for (size_t i = 0; i < inputs.size(); ++i) {
        run_.set(body_.inputs[i], inputs[i].isSequence() ? inputs[i].items()[item] : inputs[i]);
      }
      run_.runRoutine(body_);
      for (size_t i = 0; i < items.size(); ++i) items[i].push_back(run_.get(body_.outputs[i]));
      run_.release(body_.released);
    }
    Values results;
    for (Values& list : items) {
      const DataType type = count > 0 ? list[0].dataType() : declaredType(results.size()).value_or(ValueType{}).dtype;
      results.push_back(NDArrayFactory::sequence(type, std::move(list)));
    }
    return results;
  }

 private:
  Values valuesOf(std::span<const Register> registers) const {
    Values values;
    for (const Register at : registers) values.push_back(run_.get(at));
    return values;
  }

  const std::optional<ValueType>& declaredType(size_t output) const {
    const Graph& body = *stage_.node->subgraphs[0];
    return body.values()[body.outputs()[output]].declared;
  }

  // Ends a turn. The body's outputs are the carried values from `first` on, and then those to stack.
  void collect(size_t first, Values& carried, std::vector<Stack>& stacks) {
    for (NDArray& value : carried) value = run_.get(body_.outputs[first++]);
    for (Stack& stack : stacks) stack.push(run_.get(body_.outputs[first++]));
    run_.release(body_.released);
  }

  static int64_t commonLength(std::span<const NDArray> arrays, std::span<const ops::ScanArgs::Way> ways) {
    const int64_t length = arrays[0].sizeAt(ways[0].axis);
    for (size_t i = 1; i < arrays.size(); ++i) {
      if (arrays[i].sizeAt(ways[i].axis) == length) continue;
      throw badShape("{} and {} differ in length along the scan", arrays[0].desc(), arrays[i].desc());
    }
    return length;
  }

  Values scanOnce(const ops::ScanArgs& args, std::span<const NDArray> inputs) {
    const std::span<const NDArray> scanned = inputs.last(args.inputs.size());
    Values carried(inputs.begin(), scanned.begin());
    const int64_t length = commonLength(scanned, args.inputs);
    std::vector<Stack> stacks(args.outputs.size(), Stack(length, true));
    for (int64_t turn = 0; turn < length; ++turn) {
      for (size_t i = 0; i < carried.size(); ++i) run_.set(body_.inputs[i], std::move(carried[i]));
      for (size_t i = 0; i < scanned.size(); ++i) {
        const auto [axis, backwards] = args.inputs[i];
        run_.set(body_.inputs[carried.size() + i],
                 sliceAt(scanned[i], normalizeAxis(axis, scanned[i].rankOf()), backwards ? length - 1 - turn : turn));
      }
      run_.runRoutine(body_);
      collect(0, carried, stacks);
    }
    for (size_t i = 0; i < stacks.size(); ++i)
      carried.push_back(stacks[i].finish(declaredType(carried.size()), args.outputs[i]));
    return carried;
  }

  const Stage& stage_;
  const Routine& body_;
  Execution& run_;
};

}  // namespace

std::vector<NDArray> runControl(const Stage& stage, Execution& execution) {
  Control control(stage, execution);
  const ops::OpDef* op = stage.node->op;
  if (op == &ops::branch::kDef) return control.branch();
  if (op == &ops::loop::kDef) return control.loop();
  return op == &ops::scan::kDef ? control.scan() : control.sequenceMap();
}

}  // namespace sd::graph
