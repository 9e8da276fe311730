#include <cmath>

#include "array/ndarray_factory.h"
#include "execution/thread_pool.h"
#include "ops/common/rules.h"
#include "ops/declarable/kernel_options.h"
#include "ops/declarable/selection.h"

namespace sd::ops {
namespace {

enum Input : size_t { kBoxes, kScores, kLimit, kOverlap, kThreshold };

struct Box {
  float top, left, bottom, right;

  static Box from(const float* v, bool centred) {
    if (centred) return {v[1] - v[3] / 2, v[0] - v[2] / 2, v[1] + v[3] / 2, v[0] + v[2] / 2};
    return {std::min(v[0], v[2]), std::min(v[1], v[3]), std::max(v[0], v[2]), std::max(v[1], v[3])};
  }
  float area() const { return (bottom - top) * (right - left); }
};

// The boxes that were kept, side by side in groups, so that the compiler tests a group with a few vector instructions.
class KeptBoxes {
 public:
  void add(const Box& box) {
    if (count_ % kGroup == 0) groups_.emplace_back();
    Group& group = groups_.back();
    const int i = static_cast<int>(count_++ % kGroup);
    group.top[i] = box.top;
    group.left[i] = box.left;
    group.bottom[i] = box.bottom;
    group.right[i] = box.right;
    group.area[i] = box.area();
  }

  bool suppress(const Box box, float overlap) const {
    const auto lesser = [](float a, float b) { return a < b ? a : b; };
    const auto greater = [](float a, float b) { return a > b ? a : b; };
    const float area = box.area();
    // Most groups lie well clear of the box. Suppressing it takes an overlap of this much along each axis.
    const float leastWidth = 0.99F * overlap * (box.right - box.left);
    const float leastHeight = 0.99F * overlap * (box.bottom - box.top);
    for (const Group& group : groups_) {
      int near = 0;
      for (int i = 0; i < kGroup; ++i) {
        near |= -int{group.right[i] >= box.left + leastWidth} & -int{group.left[i] <= box.right - leastWidth} &
                -int{group.bottom[i] >= box.top + leastHeight} & -int{group.top[i] <= box.bottom - leastHeight};
      }
      if (near == 0) continue;
      int hits = 0;
      for (int i = 0; i < kGroup; ++i) {
        const float height = lesser(box.bottom, group.bottom[i]) - greater(box.top, group.top[i]);
        const float width = lesser(box.right, group.right[i]) - greater(box.left, group.left[i]);
        const float shared = height * width;
        hits += int{height > 0} & int{width > 0} & int{shared / (area + group.area[i] - shared) > overlap};
      }
      if (hits > 0) return true;
    }
    return false;
  }

 private:
  static constexpr int kGroup = 32;
  // Unused places hold a point, which meets nothing.
  struct Group {
    float top[kGroup]{}, left[kGroup]{}, bottom[kGroup]{}, right[kGroup]{}, area[kGroup]{};
  };

  std::vector<Group> groups_;
  int64_t count_ = 0;
};

struct Rules {
  int64_t limit;
  float overlap;
  std::optional<float> threshold;
  bool centred;
  /// Only so many of the best boxes take part.
  int64_t candidates = kMaxElements;

  std::vector<int64_t> choose(const float* boxes, std::span<const float> scores) const {
    // The negated position, so that the first of equal scores is on top of the heap.
    std::vector<std::pair<float, int64_t>> heap;
    for (int64_t i = 0; i < std::ssize(scores); ++i) {
      if (threshold ? scores[i] > *threshold : !std::isnan(scores[i])) heap.emplace_back(scores[i], -i);
    }
    std::ranges::make_heap(heap);
    KeptBoxes kept;
    std::vector<int64_t> chosen;
    const int64_t ignored = std::max<int64_t>(std::ssize(heap) - candidates, 0);
    for (; std::ssize(heap) > ignored && std::ssize(chosen) < limit; heap.pop_back()) {
      std::ranges::pop_heap(heap);
      const Box box = Box::from(boxes - 4 * heap.back().second, centred);
      if (kept.suppress(box, overlap)) continue;
      kept.add(box);
      chosen.push_back(-heap.back().second);
    }
    return chosen;
  }
};

template <typename T>
std::optional<T> optionalScalar(const OpCall& call, size_t input) {
  if (!call.has(input) || call.input(input).length() == 0) return std::nullopt;
  checkOneElement(call, input);
  return call.value(input).e<T>(0);
}

std::vector<NDArray> compute(const OpCall& call, const KernelOptions& options) {
  const Shape& shape = floatInput(call, kScores).shape;
  if (shape.size() != 3 || floatInput(call, kBoxes).shape != Shape{shape[0], shape[2], 4}) {
    throw badShape("boxes and scores must be [b,n,4] and [b,classes,n], not {} and {}", call.input(kBoxes), shape);
  }
  const Rules rules{optionalScalar<int64_t>(call, kLimit).value_or(0),
                    optionalScalar<float>(call, kOverlap).value_or(0), optionalScalar<float>(call, kThreshold),
                    call.args.b(0, false)};
  if (std::isnan(rules.overlap) || rules.overlap < 0 || rules.overlap > 1)
    throw badArgument("the overlap {} is not in [0, 1]", rules.overlap);
  const auto floats = [&](size_t i) {
    return call.input(i).dtype == DataType::FLOAT32 ? call.value(i) : call.value(i).cast(DataType::FLOAT32).dup();
  };
  const NDArray boxes = floats(kBoxes);
  const NDArray scores = floats(kScores);
  const int64_t count = shape[2];
  std::vector<std::vector<int64_t>> chosen(count == 0 ? 0 : shape[0] * shape[1]);
  parallelFor(std::ssize(chosen), ThreadPool::instance().resolve(options.threads), [&](int64_t list, int /*slot*/) {
    chosen[list] = rules.choose(boxes.bufferAsT<float>() + list / shape[1] * count * 4,
                                std::span(scores.bufferAsT<float>() + list * count, count));
  });
  std::vector<int64_t> rows;
  for (int64_t list = 0; list < std::ssize(chosen); ++list) {
    for (const int64_t box : chosen[list]) rows.insert(rows.end(), {list / shape[1], list % shape[1], box});
  }
  return {NDArrayFactory::create<int64_t>('c', {std::ssize(rows) / 3, 3}, rows)};
}

std::vector<NDArray> detect(const OpCall& call, const KernelOptions& options) {
  constexpr size_t kVotes = 2;
  const Shape& shape = inputOfType(call, kScores, DataType::FLOAT32).shape;
  if (shape.size() != 2) throw badShape("the scores must be [n,classes], not {}", shape);
  checkInputIs(call, kBoxes, {DataType::FLOAT32, {shape[0], 4}}, "the boxes");
  const int64_t labels = call.has(kVotes) && call.input(kVotes).rank() == 2 ? call.input(kVotes).shape[1] : 1;
  checkInputIs(call, kVotes, {DataType::FLOAT32, {shape[0], labels}}, "the votes");
  const DetectionArgs args = DetectionArgs::from(call.args);
  const Rules rules{inRange(args.limit, 0, kMaxElements, "the limit"), static_cast<float>(args.overlap),
                    static_cast<float>(args.threshold), false,
                    inRange(args.candidates, 0, kMaxElements, "the number of candidates")};

  const float* boxes = call.value(kBoxes).bufferAsT<float>();
  const NDArray scores = call.value(kScores).transpose().contiguous();
  using Row = std::array<float, 6>;
  std::vector<std::vector<Row>> byClass(shape[0] == 0 ? 0 : shape[1]);
  parallelFor(std::ssize(byClass), ThreadPool::instance().resolve(options.threads), [&](int64_t list, int /*slot*/) {
    const std::span<const float> own(scores.bufferAsT<float>() + list * shape[0], shape[0]);
    for (const int64_t i : rules.choose(boxes, own)) {
      const float* votes = call.has(kVotes) ? call.value(kVotes).bufferAsT<float>() + i * labels : nullptr;
      const int64_t label = votes != nullptr ? std::max_element(votes, votes + labels) - votes : list;
      const float* box = boxes + 4 * i;
      byClass[list].push_back({static_cast<float>(label + 1), own[i], box[0], box[1], box[2], box[3]});
    }
  });
  std::vector<Row> rows;
  for (const std::vector<Row>& kept : byClass) rows.insert(rows.end(), kept.begin(), kept.end());
  std::ranges::stable_sort(rows, [](const Row& a, const Row& b) { return a[1] > b[1]; });
  const Shape result{std::min<int64_t>(std::ssize(rows), rules.limit), 6};
  return {NDArray::borrow(rows.data(), TensorDesc::dense({DataType::FLOAT32, result})).dup()};
}

}  // namespace

const OpDef best_detections::kDef{
    .name = "best_detections",
    .summary = "boxes, scores, votes?: rows of label, score and corners. I: candidates, limit. T: overlap, threshold",
    .minInputs = 2,
    .maxInputs = 3,
    .compute = detect,
};

const OpDef suppress_boxes::kDef{
    .name = "suppress_boxes",
    .summary = "boxes, scores, limit?, overlap?, threshold?: the best boxes that do not overlap. B: centred boxes",
    .minInputs = 2,
    .maxInputs = 5,
    .compute = compute,
};

}  // namespace sd::ops
