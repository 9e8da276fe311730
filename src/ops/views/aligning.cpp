#include "ops/common/rules.h"
#include "ops/declarable/views.h"

namespace sd::ops {
namespace {

TensorDesc aligned(const OpCall& call) {
  TensorDesc x = call.input(0);
  if (x.length() == 1) return {{x.dtype, {}}, {}};
  const int64_t rank = call.input(1).length();
  const int64_t room = rank - normalizeAxis(call.args.i(0), rank);
  if (x.rank() > room) throw badShape("{} does not fit from axis {} of {}", x, call.args.i(0), call.integers(1));
  x.shape.resize(room, 1);
  x.strides.resize(room, 0);
  return x;
}

TensorDesc relabelled(const OpCall& call) {
  const TensorDesc& x = call.input(0);
  const auto [from, to] = RelabelArgs::from(call.args);
  const int64_t ellipses = std::ranges::count(from, RelabelArgs::kEllipsis);
  const int64_t unnamed = x.rank() - (std::ssize(from) - ellipses);
  if (unnamed < 0 || ellipses > 1 || (ellipses == 0 && unnamed > 0)) {
    throw badShape("{} does not have the {} axes that its labels name", x, std::ssize(from) - ellipses);
  }
  SmallVector<int64_t> labels;
  for (const int64_t label : from)
    labels.resize(labels.size() + (label == RelabelArgs::kEllipsis ? unnamed : 1), label);
  for (const int64_t label : labels) {
    if (std::ranges::count(to, label) != 1) throw badShape("each axis of {} needs one place in the result", x);
  }
  TensorDesc view{{x.dtype, {}}, {}};
  for (const int64_t label : to) {
    const size_t position = view.shape.size();
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (labels[axis] != label) continue;
      if (label == RelabelArgs::kEllipsis || view.shape.size() == position) {
        view.shape.push_back(x.shape[axis]);
        view.strides.push_back(0);
      }
      if (view.shape.back() != x.shape[axis]) throw badShape("axes of {} that share a label differ in length", x);
      view.strides.back() += x.strides[axis];
    }
    if (label == RelabelArgs::kEllipsis) continue;
    view.shape.resize(position + 1, 1);
    view.strides.resize(position + 1, 0);
  }
  return view;
}

TensorDesc reinterpreted(const OpCall& call) {
  TensorDesc x = call.input(0);
  const auto bits = [](DataType type) {
    if (isObject(type) || type >= DataType::FLOAT4_E2M1) throw unsupported("the bits of {} cannot be reused", type);
    return sizeOf(type);
  };
  const DataType type = dataTypeFromNumber(call.args.i(0));
  if (bits(type) != bits(x.dtype)) throw badType("{} and {} differ in width", x.dtype, type);
  x.dtype = type;
  return x;
}

template <TensorDesc (*kView)(const OpCall&)>
constexpr OpDef define(std::string_view name, std::string_view summary, int inputs = 1) {
  return {.name = name,
          .summary = summary,
          .minInputs = inputs,
          .maxInputs = inputs,
          .shapeInputs = 0b10,
          .infer = [](const OpCall& call) { return TensorTypes{kView(call)}; },
          .view = [](const OpCall& call, const TensorType&, int) { return std::optional(View{kView(call).strides}); }};
}

}  // namespace

RelabelArgs RelabelArgs::from(const OpArgs& args) {
  inRange(std::ssize(args.iArgs), 1, 2 * kMaxRank + 3, "the number of arguments");
  const int64_t* middle = args.iArgs.begin() + 1 + inRange(args.i(0), 0, std::ssize(args.iArgs) - 1, "the label count");
  return {{args.iArgs.begin() + 1, middle}, {middle, args.iArgs.end()}};
}

OpArgs RelabelArgs::encode() const {
  OpArgs args{.iArgs = {std::ssize(given)}};
  for (const auto* labels : {&given, &wanted}) args.iArgs.append(labels->begin(), labels->end());
  return args;
}

const OpDef align_axis::kDef =
    define<aligned>("align_axis", "x, shape: x, ready to broadcast to that shape from an axis on. I: axis", 2);
const OpDef relabel::kDef =
    define<relabelled>("relabel", "x: its axes placed by label. I: the number of x's labels, those, the result's");
const OpDef bitcast::kDef = define<reinterpreted>("bitcast", "x: the same bits in another type. I: the type's number");

}  // namespace sd::ops
