#include <algorithm>
#include <charconv>
#include <optional>

#include "array/error.h"
#include "array/utf8.h"
#include "ops/strings/regex.h"

namespace sd::ops {
namespace {

using namespace std::string_view_literals;
using Kind = Regex::State::Kind;
using Ranges = std::vector<Regex::Range>;
// Jumps are relative, so a fragment can be copied anywhere.
using Fragment = std::vector<Regex::State>;

constexpr size_t kMaxStates = 100'000;
constexpr int kMaxRepeats = 1000;
constexpr int kMaxDepth = 100;
constexpr int kUnbounded = -1;

// Each class lists its ranges as pairs of characters, in rising order.
constexpr std::pair<std::string_view, std::string_view> kClasses[] = {
    {"d", "09"},           {"s", "\t\n\f\r  "},   {"w", "09AZ__az"},   {"alnum", "09AZaz"},
    {"alpha", "AZaz"},     {"ascii", "\0\x7f"sv}, {"blank", "\t\t  "}, {"cntrl", "\0\x1f\x7f\x7f"sv},
    {"digit", "09"},       {"graph", "!~"},       {"lower", "az"},     {"print", " ~"},
    {"punct", "!/:@[`{~"}, {"space", "\t\r  "},   {"upper", "AZ"},     {"word", "09AZ__az"},
    {"xdigit", "09AFaf"},
};

class Parser {
 public:
  explicit Parser(std::string_view pattern) : rest_(pattern) {}

  Regex run() && {
    regex_.states = alternatives({}, 0);
    if (!rest_.empty()) throw malformed("a ) closes nothing");
    return std::move(regex_);
  }

 private:
  struct Flags {
    bool ignoresCase = false;
    bool isMultiLine = false;
    bool dotTakesNewline = false;
  };
  struct Repeats {
    int least;
    int most;
  };

  Error malformed(std::string_view why) const {
    return badArgument("in the pattern, {}, before '{}'", why, rest_.substr(0, 20));
  }

  bool accept(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  char32_t take() {
    if (rest_.empty()) throw malformed("the end comes too early");
    const char32_t code = takeCodePoint(rest_);
    if (code == kInvalidCodePoint) throw malformed("a byte is not UTF-8");
    return code;
  }

  std::optional<int> number(int base, size_t mostDigits) {
    unsigned value = 0;
    const std::string_view digits = rest_.substr(0, mostDigits);
    const auto [end, failure] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    if (failure != std::errc()) return std::nullopt;
    rest_.remove_prefix(end - rest_.data());
    return static_cast<int>(value);
  }

  // Also counts what was built on the way, so that no pattern takes long to parse.
  void append(Fragment& to, const Fragment& part) {
    work_ += part.size() + 1;
    if (to.size() + part.size() > kMaxStates || work_ > kMaxStates * kMaxDepth)
      throw badArgument("the pattern is too large");
    to.insert(to.end(), part.begin(), part.end());
  }

  Fragment alternatives(Flags flags, int depth) {
    if (depth > kMaxDepth) throw badArgument("the pattern nests over {} groups", kMaxDepth);
    Fragment all;
    std::vector<size_t> exits;
    Fragment choice = sequence(flags, depth);
    for (; accept("|"); choice = sequence(flags, depth)) {
      all.push_back({Kind::Fork, static_cast<int32_t>(choice.size()) + 2});
      append(all, choice);
      exits.push_back(all.size());
      all.push_back({Kind::Jump});
    }
    append(all, choice);
    for (const size_t exit : exits) all[exit].operand = static_cast<int32_t>(all.size() - exit);
    return all;
  }

  Fragment sequence(Flags& flags, int depth) {
    Fragment all;
    while (!rest_.empty() && (isQuoting_ || (rest_[0] != '|' && rest_[0] != ')'))) {
      Fragment part = atom(flags, depth);
      if (isQuoting_ && accept("\\E")) isQuoting_ = false;
      if (const std::optional<Repeats> count = isQuoting_ ? std::nullopt : repeats()) part = repeated(part, *count);
      append(all, part);
    }
    return all;
  }

  std::optional<Repeats> repeats() {
    const std::string_view start = rest_;
    std::optional<Repeats> count;
    if (accept("*") || accept("+")) {
      count = {start[0] == '+' ? 1 : 0, kUnbounded};
    } else if (accept("?")) {
      count = {0, 1};
    } else if (const std::optional<int> least = accept("{") ? number(10, 8) : std::nullopt) {
      const int most = accept(",") ? number(10, 8).value_or(kUnbounded) : *least;
      if (accept("}")) count = {*least, most};
    }
    if (!count) {
      rest_ = start;  // a { that starts no count is a plain character
      return count;
    }
    if (std::max(count->least, count->most) > kMaxRepeats ||
        (count->most != kUnbounded && count->most < count->least)) {
      throw malformed("a count is out of range");
    }
    accept("?");  // greed makes no difference to whether the whole text matches
    return count;
  }

  Fragment repeated(const Fragment& part, Repeats count) {
    const auto size = static_cast<int32_t>(part.size());
    Fragment all;
    for (int i = 0; i < count.least; ++i) append(all, part);
    if (count.most == kUnbounded && count.least > 0) {
      all.push_back({Kind::Fork, -size});
    } else if (count.most == kUnbounded) {
      all.push_back({Kind::Fork, size + 2});
      append(all, part);
      all.push_back({Kind::Jump, -size - 1});
    }
    for (int left = count.most - count.least; left > 0; --left) {
      all.push_back({Kind::Fork, left * (size + 1)});
      append(all, part);
    }
    return all;
  }

  Fragment character(Regex::CharacterSet set, const Flags& flags) {
    set.ignoresCase = flags.ignoresCase;
    regex_.sets.push_back(std::move(set));
    return {{Kind::Character, static_cast<int32_t>(regex_.sets.size() - 1)}};
  }

  Fragment atom(Flags& flags, int depth) {
    Regex::CharacterSet set;
    if (isQuoting_) {
      const char32_t code = take();
      return character({{{code, code}}}, flags);
    }
    if (accept("(")) return group(flags, depth);
    if (accept("[")) return character(bracketed(), flags);
    if (accept(".")) return character({flags.dotTakesNewline ? Ranges{} : Ranges{{'\n', '\n'}}, true}, {});
    if (accept("^")) return {{flags.isMultiLine ? Kind::LineStart : Kind::TextStart}};
    if (accept("$")) return {{flags.isMultiLine ? Kind::LineEnd : Kind::TextEnd}};
    for (const auto& [token, kind] : {std::pair{"\\A", Kind::TextStart},
                                      {"\\z", Kind::TextEnd},
                                      {"\\b", Kind::WordEdge},
                                      {"\\B", Kind::NoWordEdge}}) {
      if (accept(token)) return {{kind}};
    }
    if (accept("\\Q")) {
      isQuoting_ = true;
      return {};
    }
    if (repeats()) throw malformed("a repeat follows nothing that can be repeated");
    if (!acceptClass(set.ranges)) {
      const char32_t code = literal();
      set.ranges = {{code, code}};
    }
    return character(std::move(set), flags);
  }

  Fragment group(Flags& outer, int depth) {
    Flags flags = outer;
    if (accept("?P<") || (!rest_.starts_with("?<=") && !rest_.starts_with("?<!") && accept("?<"))) {
      while (take() != '>') {
      }
    } else if (accept("?")) {
      for (bool isOn = true; !accept(":");) {
        switch (take()) {
          case ')': outer = flags; return {};
          case '-': isOn = false; break;
          case 'i': flags.ignoresCase = isOn; break;
          case 'm': flags.isMultiLine = isOn; break;
          case 's': flags.dotTakesNewline = isOn; break;
          case 'U': break;
          default: throw malformed("a group has an unknown flag, or looks around");
        }
      }
    }
    Fragment inner = alternatives(flags, depth + 1);
    if (!accept(")")) throw malformed("a ( is not closed");
    return inner;
  }

  Regex::CharacterSet bracketed() {
    Regex::CharacterSet set{.isNegated = accept("^")};
    do {
      if (rest_.starts_with("[:") && rest_.substr(0, 12).find(":]", 2) != std::string_view::npos) {
        const bool isNegated = accept("[:^") || !accept("[:");
        const std::string_view name = rest_.substr(0, rest_.find(":]"));
        addClass(name.size() > 1 ? name : "", isNegated, set.ranges);
        rest_.remove_prefix(name.size() + 2);
      } else if (!acceptClass(set.ranges)) {
        const char32_t first = literal();
        const char32_t last = !rest_.starts_with("-]") && accept("-") ? literal() : first;
        if (last < first) throw malformed("a range runs backwards");
        set.ranges.push_back({first, last});
      }
    } while (!accept("]"));
    return set;
  }

  void addClass(std::string_view name, bool isNegated, Ranges& ranges) const {
    const auto* found = std::ranges::find(kClasses, name, [](const auto& entry) { return entry.first; });
    if (found == std::end(kClasses)) throw malformed("a class is unknown");
    char32_t next = 0;
    for (size_t i = 0; i < found->second.size(); i += 2) {
      const Regex::Range range{static_cast<uint8_t>(found->second[i]), static_cast<uint8_t>(found->second[i + 1])};
      if (!isNegated) ranges.push_back(range);
      if (isNegated && range.first > next) ranges.push_back({next, range.first - 1});
      next = range.last + 1;
    }
    if (isNegated) ranges.push_back({next, kInvalidCodePoint - 1});
  }

  bool acceptClass(Ranges& ranges) {
    if (rest_.starts_with("\\p") || rest_.starts_with("\\P"))
      throw unsupported("Unicode classes in patterns are not supported");
    const size_t letter = rest_.size() > 1 && rest_[0] == '\\' ? "dswDSW"sv.find(rest_[1]) : std::string_view::npos;
    if (letter == std::string_view::npos) return false;
    addClass("dsw"sv.substr(letter % 3, 1), letter >= 3, ranges);
    rest_.remove_prefix(2);
    return true;
  }

  char32_t literal() {
    if (!accept("\\")) return take();
    std::optional<int> code;
    if (accept("x{")) {
      code = number(16, 6);
      if (!accept("}")) code.reset();
    } else if (accept("x")) {
      code = number(16, 2);
    } else if (rest_.starts_with('0') || std::min(rest_.find_first_not_of("01234567"), rest_.size()) > 1) {
      code = number(8, 3);
    } else if (const char32_t escaped = take(); escaped < 0x80) {
      const size_t control = "aftnrv"sv.find(static_cast<char>(escaped));
      const bool isLetterOrDigit =
          (escaped >= '0' && escaped <= '9') || ((escaped | 0x20) >= 'a' && (escaped | 0x20) <= 'z');
      if (control != std::string_view::npos) return "\a\f\t\n\r\v"sv[control];
      if (!isLetterOrDigit) return escaped;
    }
    if (!code) throw malformed("an escape is unknown");
    return *code;
  }

  std::string_view rest_;
  Regex regex_;
  size_t work_ = 0;
  /// Between \Q and \E.
  bool isQuoting_ = false;
};

}  // namespace

Regex Regex::parse(std::string_view pattern) { return Parser(pattern).run(); }

}  // namespace sd::ops
