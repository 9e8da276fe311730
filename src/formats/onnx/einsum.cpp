#include <algorithm>

#include "formats/onnx/term.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/views.h"

namespace sd::formats::onnx {
namespace {

constexpr char kEllipsis = '.';

// A value with a letter for each axis. One dot stands for any number of axes.
struct Operand {
  Term value;
  std::string labels;

  Term as(std::string_view wanted) const {
    const auto numbers = [](std::string_view letters) {
      Shape list;
      for (const char letter : letters) list.push_back(letter == kEllipsis ? ops::RelabelArgs::kEllipsis : letter);
      return list;
    };
    return value.apply<ops::relabel>({}, ops::RelabelArgs{numbers(labels), numbers(wanted)}.encode());
  }
};

bool has(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

// The letters that pass a test, once each.
template <typename Test>
std::string lettersOf(std::string_view labels, const Test& test) {
  std::string letters;
  for (const char label : labels) {
    if (label != kEllipsis && !has(letters, label) && test(label)) letters += label;
  }
  return letters;
}

// Takes diagonals, sums over the letters that are not needed, and puts the unnamed axes first.
Operand simplify(const Operand& x, std::string_view needed) {
  const std::string kept = kEllipsis + lettersOf(x.labels, [&](char label) { return has(needed, label); });
  const std::string summed = lettersOf(x.labels, [&](char label) { return !has(needed, label); });
  const Term arranged = x.as(kept + summed);
  if (summed.empty()) return {arranged, kept};
  ops::ReduceArgs sum;
  for (int64_t axis = -std::ssize(summed); axis < 0; ++axis) sum.axes.push_back(axis);
  return {arranged.apply<ops::reduce_sum>({}, sum.encode()), kept};
}

// The last axes of an arranged operand, as groups that a matmul takes for rows and columns.
struct Matrices {
  Term rows;
  Term columns;
  Term value;

  Matrices(Term x, int64_t rowAxes, int64_t columnAxes) {
    const auto fromEnd = [](int64_t count) { return count == 0 ? int64_t{kMaxRank} : -count; };
    rows = x.sizes(fromEnd(rowAxes + columnAxes), fromEnd(columnAxes));
    columns = x.sizes(fromEnd(columnAxes));
    value = x.reshape({x.sizes(0, fromEnd(rowAxes + columnAxes)), rows.product(), columns.product()});
  }
};

Operand contract(const Operand& a, const Operand& b, std::string_view needed) {
  const std::string batch = kEllipsis + lettersOf(a.labels, [&](char l) { return has(b.labels, l) && has(needed, l); });
  const std::string inner = lettersOf(a.labels, [&](char l) { return has(b.labels, l) && !has(needed, l); });
  const std::string rows = lettersOf(a.labels, [&](char l) { return !has(b.labels, l); });
  const std::string columns = lettersOf(b.labels, [&](char l) { return !has(a.labels, l); });
  const std::string labels = batch + rows + columns;
  if (inner.empty()) return {a.as(labels) * b.as(labels), labels};
  const Matrices left(a.as(batch + rows + inner), std::ssize(rows), std::ssize(inner));
  const Matrices right(b.as(batch + inner + columns), std::ssize(inner), std::ssize(columns));
  const Term product = left.value.apply<ops::matmul>({right.value});
  return {product.reshape({product.sizes(0, -2), left.rows, right.columns}), labels};
}

// Each side's labels, without spaces. The last is the result's, which the equation may leave to be implied.
std::vector<std::string> parse(std::string_view equation) {
  std::vector<std::string> sides(1);
  bool hasResult = false;
  for (std::string_view rest = equation; !rest.empty();) {
    const char next = rest[0];
    const size_t length = rest.starts_with("...") ? 3 : rest.starts_with("->") ? 2 : 1;
    const bool isLetter = (next >= 'a' && next <= 'z') || (next >= 'A' && next <= 'Z');
    if ((isLetter || length == 3) && sides.back().size() <= kMaxRank) {
      sides.back() += next;
    } else if ((next == ',' || length == 2) && !hasResult) {
      sides.emplace_back();
      hasResult = length == 2;
    } else if (next != ' ') {
      throw badFile("the equation '{}' is malformed", equation.substr(0, 200));
    }
    rest.remove_prefix(length);
  }
  if (hasResult) return sides;
  std::string implied = lettersOf(equation, [&](char l) { return l >= 'A' && std::ranges::count(equation, l) == 1; });
  std::ranges::sort(implied);
  sides.push_back(kEllipsis + implied);
  return sides;
}

// Operands are contracted from left to right.
void einsum(NodeReader& node) {
  const std::string_view equation = node.string("equation", "");
  const std::vector<std::string> sides = parse(equation);
  const size_t count = node.inputs().size();
  if (sides.size() != count + 1)
    throw badFile("the equation '{}' does not suit {} inputs", equation.substr(0, 200), count);
  std::vector<std::string> later(count + 1);
  for (size_t i = count; i > 0; --i) later[i - 1] = lettersOf(later[i] + sides[i], [](char) { return true; });
  Operand result = simplify({input(node, 0), sides[0]}, later[0]);
  for (size_t i = 1; i < count; ++i) {
    result = contract(result, simplify({input(node, i), sides[i]}, result.labels + later[i]), later[i]);
  }
  for (const char label : sides.back()) {
    if (!has(result.labels, label))
      throw badFile("no input of the equation '{}' has the label {}", equation, std::string(1, label));
  }
  result.as(sides.back()).output();
}

constexpr Translator kTranslators[] = {{"Einsum", einsum}};

}  // namespace

std::span<const Translator> einsumTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
