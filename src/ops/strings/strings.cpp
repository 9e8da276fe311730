#include "ops/declarable/strings.h"

#include <unordered_set>

#include "array/ndarray_factory.h"
#include "array/utf8.h"
#include "ops/common/rules.h"
#include "ops/strings/letter_case.h"
#include "ops/strings/regex.h"

namespace sd::ops {
namespace {

using Arrays = std::vector<NDArray>;
using Strings = std::vector<std::string>;

std::span<const std::string> stringsOf(const OpCall& call, size_t i) {
  const auto count = static_cast<size_t>(inputOfType(call, i, DataType::UTF8).length());
  return {reinterpret_cast<const std::string*>(call.value(i).buffer()), count};
}

Arrays concatenate(const OpCall& call, const KernelOptions& /*options*/) {
  const Shape shape =
      broadcastShapes(inputOfType(call, 0, DataType::UTF8).shape, inputOfType(call, 1, DataType::UTF8).shape);
  Strings joined = call.value(0).broadcastTo(shape).toStrings();
  const NDArray ends = call.value(1).broadcastTo(shape);
  for (int64_t i = 0; i < std::ssize(joined); ++i) joined[i] += ends.stringAt(i);
  return {NDArrayFactory::strings(shape, std::move(joined))};
}

std::vector<std::string_view> partsOf(std::string_view text, std::string_view delimiter, int64_t mostCuts) {
  constexpr std::string_view kSpace = " \t\n\v\f\r";
  std::vector<std::string_view> parts;
  if (delimiter.empty()) text = text.substr(0, text.find_last_not_of(kSpace) + 1);
  while (true) {
    if (delimiter.empty() && text.empty()) return parts;
    if (delimiter.empty()) text.remove_prefix(text.find_first_not_of(kSpace));
    const size_t cut = std::ssize(parts) == mostCuts ? std::string_view::npos
                       : delimiter.empty()           ? text.find_first_of(kSpace)
                                                     : text.find(delimiter);
    parts.push_back(text.substr(0, cut));
    if (cut == std::string_view::npos) return parts;
    text.remove_prefix(cut + delimiter.size());
  }
}

Arrays split(const OpCall& call, const KernelOptions& /*options*/) {
  std::vector<std::vector<std::string_view>> rows;
  int64_t width = 0;
  for (const std::string& text : stringsOf(call, 0)) {
    width = std::max(width, std::ssize(rows.emplace_back(partsOf(text, call.args.s(0), call.args.i(0, -1)))));
  }
  Shape shape = call.input(0).shape;
  const NDArray counts = NDArray::allocate({DataType::INT64, shape});
  shape.push_back(width);
  const NDArray parts = NDArray::allocate({DataType::UTF8, shape});
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    counts.bufferAsT<int64_t>()[row] = std::ssize(rows[row]);
    std::ranges::copy(rows[row], reinterpret_cast<std::string*>(parts.buffer()) + row * width);
  }
  return {parts, counts};
}

std::string withCase(std::string_view text, CaseChange change) {
  if (change == CaseChange::None) return std::string(text);
  std::string changed;
  while (!text.empty()) {
    const char32_t code = takeCodePoint(text);
    if (code == kInvalidCodePoint) throw badArgument("a string is not UTF-8 after '{}'", changed.substr(0, 100));
    appendCodePoint(changed, change == CaseChange::Lower ? lowerCase(code) : upperCase(code));
  }
  return changed;
}

Arrays normalize(const OpCall& call, const KernelOptions& /*options*/) {
  Shape shape = call.input(0).shape;
  if (shape.size() != 1 && (shape.size() != 2 || shape[0] != 1))
    throw badShape("x must be [n] or [1,n], not {}", shape);
  const auto change = static_cast<CaseChange>(inRange(call.args.i(0, 0), 0, 2, "the change of case"));
  const CaseChange toCompare = call.args.b(0, false) ? CaseChange::None : CaseChange::Lower;
  std::unordered_set<std::string> stopWords;
  for (const std::string& word : stringsOf(call, 1)) stopWords.insert(withCase(word, toCompare));
  Strings kept;
  for (const std::string& word : stringsOf(call, 0)) {
    if (stopWords.empty() || !stopWords.contains(withCase(word, toCompare))) kept.push_back(withCase(word, change));
  }
  if (kept.empty()) kept.emplace_back();
  shape.back() = std::ssize(kept);
  return {NDArrayFactory::strings(shape, std::move(kept))};
}

Arrays match(const OpCall& call, const KernelOptions& /*options*/) {
  const Regex regex = Regex::parse(call.args.s(0));
  const NDArray result = NDArray::allocate({DataType::BOOL, call.input(0).shape});
  std::ranges::transform(stringsOf(call, 0), result.bufferAsT<bool>(),
                         [&](const std::string& text) { return regex.matchesAll(text); });
  return {result};
}

}  // namespace

const OpDef string_concat::kDef{
    .name = "string_concat",
    .summary = "x, y: each string of x followed by that of y",
    .minInputs = 2,
    .maxInputs = 2,
    .elements = ElementUse::Any,
    .compute = concatenate,
};

const OpDef string_split::kDef{
    .name = "string_split",
    .summary = "x: each string's parts, and their number. S: delimiter, or empty for white space. I: most cuts = -1",
    .elements = ElementUse::Any,
    .compute = split,
};

const OpDef string_normalize::kDef{
    .name = "string_normalize",
    .summary = "x, stop words: x without them. I: 0 same case, 1 lower, 2 upper. B: case matters",
    .minInputs = 2,
    .maxInputs = 2,
    .elements = ElementUse::Any,
    .compute = normalize,
};

const OpDef regex_full_match::kDef{
    .name = "regex_full_match",
    .summary = "x: whether all of each string matches. S: a pattern in RE2's syntax",
    .elements = ElementUse::Compares,
    .compute = match,
};

}  // namespace sd::ops
