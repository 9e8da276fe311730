#include <algorithm>
#include <utility>

#include "array/utf8.h"
#include "ops/strings/letter_case.h"
#include "ops/strings/regex.h"

namespace sd::ops {
namespace {

using Kind = Regex::State::Kind;

// Stands before the text and after it.
constexpr char32_t kEdge = kInvalidCodePoint + 1;

bool isWordCharacter(char32_t code) {
  return code == '_' || (code >= '0' && code <= '9') || ((code | 0x20) >= 'a' && (code | 0x20) <= 'z');
}

bool contains(const Regex::CharacterSet& set, char32_t code) {
  const auto has = [&](char32_t wanted) {
    return std::ranges::any_of(set.ranges,
                               [&](const auto& range) { return range.first <= wanted && wanted <= range.last; });
  };
  if (code == kInvalidCodePoint) return false;
  return (has(code) || (set.ignoresCase && (has(lowerCase(code)) || has(upperCase(code))))) != set.isNegated;
}

// Whether a state that reads nothing lets a path go on to the next one, between these two characters.
bool goesOn(Kind kind, char32_t before, char32_t after) {
  switch (kind) {
    case Kind::TextStart: return before == kEdge;
    case Kind::TextEnd: return after == kEdge;
    case Kind::LineStart: return before == kEdge || before == '\n';
    case Kind::LineEnd: return after == kEdge || after == '\n';
    case Kind::WordEdge: return isWordCharacter(before) != isWordCharacter(after);
    case Kind::NoWordEdge: return isWordCharacter(before) == isWordCharacter(after);
    default: return kind == Kind::Fork;
  }
}

}  // namespace

bool Regex::matchesAll(std::string_view text) const {
  const int64_t end = std::ssize(states);
  // The step at which each state was last reached.
  std::vector<int64_t> reached(end + 1, -1);
  std::vector<int64_t> paths{0};
  std::vector<int64_t> advanced;
  char32_t before = kEdge;
  for (int64_t step = 0; !paths.empty(); ++step) {
    const char32_t code = text.empty() ? kEdge : takeCodePoint(text);
    while (!paths.empty()) {
      const int64_t at = paths.back();
      paths.pop_back();
      if (std::exchange(reached[at], step) == step || at == end) continue;
      const auto [kind, operand] = states[at];
      if (kind == Kind::Character && code != kEdge && contains(sets[operand], code)) advanced.push_back(at + 1);
      if (kind == Kind::Fork || kind == Kind::Jump) paths.push_back(at + operand);
      if (goesOn(kind, before, code)) paths.push_back(at + 1);
    }
    if (code == kEdge) return reached[end] == step;
    paths.swap(advanced);
    before = code;
  }
  return false;
}

}  // namespace sd::ops
