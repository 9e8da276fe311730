#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace sd::ops {

/// A pattern as an automaton. Matching follows all of its paths at once, so it takes no stack, and time in proportion
/// to the text's length times the automaton's size.
struct Regex {
  /// RE2's syntax, without Unicode's named classes. Throws for a bad pattern, or one past the limits on size.
  static Regex parse(std::string_view pattern);
  bool matchesAll(std::string_view text) const;

  struct Range {
    char32_t first;
    char32_t last;
  };
  struct CharacterSet {
    std::vector<Range> ranges;
    bool isNegated = false;
    bool ignoresCase = false;
  };
  struct State {
    /// Only a Character reads text. A Fork goes on both to the next state and to its target.
    enum class Kind : uint8_t { Character, Fork, Jump, TextStart, TextEnd, LineStart, LineEnd, WordEdge, NoWordEdge };
    Kind kind;
    /// Which set, or how far ahead the target lies.
    int32_t operand = 0;
  };

  std::vector<CharacterSet> sets;
  /// A path that leaves the last one has matched.
  std::vector<State> states;
};

}  // namespace sd::ops
