#include <cmath>
#include <numbers>

#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/unary.h"

// Each of these functions is c x gate(p(x)) for a polynomial p. Matching that form, and not a tree of nodes, covers
// every order in which exporters write the products.
namespace sd::graph {
namespace {

constexpr int kMaxDepth = 6;
/// Coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> times(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (i + j < product.size()) {
        product[i + j] += a[i] * b[j];
      } else if (a[i] * b[j] != 0) {
        return std::nullopt;
      }
    }
  }
  return product;
}

class Matcher {
 public:
  explicit Matcher(Rewriter& graph) : graph_(graph) {}

  void fuse(Node& root) {
    if (!collectFactors(root, 0) || factors_.size() != 2) return;
    const std::vector<Node*> product = parts_;
    for (size_t side = 0; side < 2; ++side) {
      parts_.clear();
      x_ = factors_[side];
      ops::OpArgs args;
      const ops::OpDef* op = matchGate(graph_.producer(factors_[1 - side]), args);
      if (op == nullptr) continue;
      parts_.insert(parts_.end(), product.begin(), product.end());
      graph_.fuse(parts_, *op, {x_}, args);
      return;
    }
  }

 private:
  bool collectFactors(Node& node, int depth) {
    SmallVector<ValueId> inputs;
    if (const std::optional<Scaling> scaling = scalingOf(graph_, &node)) {
      noteType(node);
      coefficient_ *= scaling->factor;
      inputs = {scaling->value};
    } else if (isCall(&node, ops::multiply::kDef, 2)) {
      inputs = {node.inputs[0], node.inputs[1]};
    } else {
      return false;
    }
    for (const ValueId input : inputs) {
      Node* inner = depth < 2 && graph_.soleConsumer(input) != nullptr ? graph_.producer(input) : nullptr;
      if (inner == nullptr || !collectFactors(*inner, depth + 1)) factors_.push_back(input);
    }
    parts_.push_back(&node);
    return true;
  }

  const ops::OpDef* matchGate(Node* gate, ops::OpArgs& args) {
    using enum Activation::Kind;
    if (gate == nullptr) return nullptr;
    const ops::OpDef* op = nullptr;
    if (const std::optional<Activation> activation = activationOf(graph_, *gate)) {
      const auto isOf = [&](const Cubic& p, double c) {
        return isPolynomial(gate->inputs[0], p) && near(coefficient_, c);
      };
      if (activation->kind == Sigmoid && isOf({0, 1}, 1)) op = &ops::swish::kDef;
      if (activation->kind == HardSigmoid && isOf({0, 1}, 1)) {
        op = &ops::hard_swish::kDef;
        args.tArgs = {gate->args.t(0, activation->alpha), gate->args.t(1, activation->beta)};
      }
      if (*activation == Activation::clamp(0, 6) && isOf({3, 1}, 1.0 / 6)) op = &ops::hard_swish::kDef;
    } else if (isCall(gate, ops::add::kDef, 2) && near(coefficient_, 0.5)) {
      eitherWay(*gate, [&](ValueId curve, ValueId one) {
        if (scalarBeside(graph_, one, x_) == 1.0) op = matchGelu(graph_.producer(curve));
        return op != nullptr;
      });
    }
    parts_.push_back(gate);
    return op;
  }

  const ops::OpDef* matchGelu(Node* curve) {
    const double slope = std::sqrt(2 / std::numbers::pi);
    const bool exact = isCall(curve, ops::erf::kDef, 1);
    if (!exact && !isCall(curve, ops::tanh::kDef, 1)) return nullptr;
    const Cubic argument = exact ? Cubic{0, 1 / std::numbers::sqrt2} : Cubic{0, slope, 0, slope * 0.044715};
    if (!isPolynomial(curve->inputs[0], argument)) return nullptr;
    parts_.push_back(curve);
    return exact ? &ops::gelu_erf::kDef : &ops::gelu_tanh::kDef;
  }

  bool isPolynomial(ValueId value, const Cubic& expected) {
    const std::optional<Cubic> found = polynomialOf(value, 0);
    return found && std::ranges::equal(*found, expected, [&](double a, double b) { return near(a, b); });
  }

  std::optional<Cubic> polynomialOf(ValueId value, int depth) {
    if (value == x_) return Cubic{0, 1};
    if (const std::optional<double> scalar = scalarBeside(graph_, value, x_)) return Cubic{*scalar};
    Node* node = graph_.producer(value);
    if (node == nullptr || depth == kMaxDepth || !isCall(node, *node->op, 2)) return std::nullopt;
    const std::optional<Cubic> a = polynomialOf(node->inputs[0], depth + 1);
    std::optional<Cubic> b = a ? polynomialOf(node->inputs[1], depth + 1) : std::nullopt;
    if (!a || !b) return std::nullopt;
    noteType(*node);
    if (std::ranges::count(parts_, node) == 0) parts_.push_back(node);
    if (node->op == &ops::multiply::kDef) return times(*a, *b);
    if (node->op == &ops::divide::kDef && *b == Cubic{(*b)[0]}) return times(*a, {1 / (*b)[0]});
    if (node->op == &ops::Pow::kDef && *a == Cubic{0, 1} && *b == Cubic{3}) return Cubic{0, 0, 0, 1};
    if (node->op != &ops::add::kDef) return std::nullopt;
    for (size_t i = 0; i < a->size(); ++i) (*b)[i] += (*a)[i];
    return b;
  }

  // Constants that were rounded to f32 would be noticeably off in an f64 graph, and halves can come no closer.
  void noteType(const Node& node) {
    for (const ValueId input : node.inputs) {
      const TensorDesc* constant = graph_.constantDesc(input);
      if (constant == nullptr) continue;
      if (constant->dtype == DataType::DOUBLE) tolerance_ = 1e-15;
      if (constant->dtype == DataType::HALF) tolerance_ = 0x1p-10;
      if (constant->dtype == DataType::BFLOAT16) tolerance_ = 0x1p-7;
    }
  }
  bool near(double a, double b) const { return std::abs(a - b) <= tolerance_ * std::abs(b); }

  Rewriter& graph_;
  std::vector<Node*> parts_;
  SmallVector<ValueId> factors_;
  double coefficient_ = 1;
  double tolerance_ = 3e-7;
  ValueId x_ = kNoValue;
};

}  // namespace

void fuseGatedActivations(Rewriter& graph) {
  rewriteEach(graph, [&](Node& node) { Matcher(graph).fuse(node); });
}

}  // namespace sd::graph
