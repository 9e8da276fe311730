#include <cmath>

#include "ops/declarable/ops.h"
#include "support/arrays.h"

namespace sd::test {
namespace {

template <typename Op>
std::vector<NDArray> all(const std::vector<NDArray>& inputs, const ops::OpArgs& args = {}) {
  ops::DeclarableOp::Inputs pointers;
  for (const NDArray& input : inputs) pointers.push_back(&input);
  return Op().evaluate(pointers, args);
}
template <typename Op>
NDArray first(const std::vector<NDArray>& inputs, const ops::OpArgs& args = {}) {
  return all<Op>(inputs, args)[0];
}
NDArray integer(int64_t value) { return NDArrayFactory::scalar(value); }
NDArray integers(std::initializer_list<int64_t> values) { return NDArrayFactory::vector(values); }
NDArray narrow(DataType type, std::initializer_list<uint8_t> bits) {
  const NDArray bytes = NDArrayFactory::vector(bits);
  return bytes.view(TensorDesc::dense({type, bytes.shape()}));
}

TEST(Strings, OutliveTheArrayThatAViewWasTakenFrom) {
  const std::string longText(100, 'x');
  const NDArray view = strings({2, 2}, {"a", "b", longText, ""}).transpose();
  EXPECT_EQ(view.toStrings(), (std::vector<std::string>{"a", longText, "b", ""}));
  const NDArray copy = view.dup();
  view.stringAt(0) = "changed";
  EXPECT_EQ(copy.stringAt(0), "a");
  EXPECT_FAILS(NDArray::borrow(view.buffer(), view.desc()), "cannot use memory from elsewhere");
  EXPECT_FAILS(view.bufferAsT<float>(), "holds string");
}

TEST(Strings, ConvertToAndFromNumbers) {
  EXPECT_ARRAY_EQ(strings({4}, {"1e3", "+INF", "-0.5", "NaN"}).cast(DataType::FLOAT32),
                  array({4}, {1000, INFINITY, -0.5, NAN}));
  EXPECT_ARRAY_EQ(strings({2}, {"9007199254740993", "-2.7"}).cast(DataType::INT64), integers({9007199254740993, -2}));
  EXPECT_ARRAY_EQ(array({2}, {0.1F, -INFINITY}).cast(DataType::UTF8), strings({2}, {"0.1", "-INF"}));
  EXPECT_FAILS(strings({}, {"1x"}).cast(DataType::DOUBLE), "'1x' is not a number");
}

TEST(Strings, MoveThroughOpsButAreNotComputedWith) {
  const NDArray x = strings({2}, {"a", "b"});
  EXPECT_ARRAY_EQ(first<ops::concat>({x, strings({1}, {"c"})}), strings({3}, {"a", "b", "c"}));
  EXPECT_ARRAY_EQ(first<ops::pad>({x, integers({1, 0})}), strings({3}, {"", "a", "b"}));
  NDArray target = strings({2}, {"", ""});
  const NDArray order = integers({1, 0});
  ops::gather().execute({&x, &order}, {&target});
  EXPECT_ARRAY_EQ(target, strings({2}, {"b", "a"}));
  EXPECT_FAILS(first<ops::add>({x, x}), "add: input 0 is string[2], which this op cannot compute with");
  EXPECT_FAILS(first<ops::equals>({x, order}), "string");
}

TEST(NarrowTypes, MoveByTheirBitsButAreNotComputedWith) {
  const NDArray x = narrow(DataType::FLOAT8_E4M3FN, {0x38, 0xfe, 0x01, 0x7f});
  EXPECT_ARRAY_EQ(x.cast(DataType::FLOAT32), array({4}, {1, -448, 0x1p-9F, NAN}));
  EXPECT_ARRAY_EQ(first<ops::gather>({x, integers({1, 0})}), narrow(x.dataType(), {0xfe, 0x38}));
  EXPECT_ARRAY_EQ(first<ops::concat>({x.slice(0, 3, -1, -2), x.slice(0, 0, 1)}),
                  narrow(x.dataType(), {0x7f, 0xfe, 0x38}));
  EXPECT_FAILS(first<ops::relu>({x}), "input 0 is f8e4m3fn[4]");
  EXPECT_FAILS(first<ops::equals>({x, x}), "input 0 is f8e4m3fn[4]");
}

TEST(Sequences, AreChangedOnlyInCopies) {
  const NDArray a = array({1}, {1});
  const NDArray b = array({2}, {2, 3});
  const NDArray both = first<ops::sequence_of>({a, b});
  EXPECT_ARRAY_EQ(first<ops::sequence_insert>({both, b, integer(-2)}), floatSequence({b, a, b}));
  EXPECT_ARRAY_EQ(first<ops::sequence_erase>({both}), floatSequence({a}));
  EXPECT_ARRAY_EQ(first<ops::sequence_at>({both, integer(-1)}), b);
  EXPECT_ARRAY_EQ(first<ops::concat_sequence>({both}), array({3}, {1, 2, 3}));
  EXPECT_ARRAY_EQ(first<ops::concat_sequence>({floatSequence({b, b})}, {.iArgs = {-1}, .bArgs = {true}}),
                  array({2, 2}, {2, 2, 3, 3}));
  EXPECT_ARRAY_EQ(first<ops::split_to_sequence>({array({3}, {2, 3, 1}), integer(2)}), floatSequence({b, a}));
  EXPECT_FAILS(first<ops::sequence_at>({both, integer(2)}), "the position must be from -2 to 1, not 2");
  EXPECT_FAILS(first<ops::sequence_erase>({floatSequence({})}), "the sequence is empty");
  EXPECT_FAILS(first<ops::sequence_insert>({both, integer(1)}), "a sequence of f32 cannot hold i64[]");
  EXPECT_FAILS(first<ops::sequence_of>({both}), "holds arrays");
  EXPECT_FAILS(first<ops::sequence_length>({a}), "a sequence is needed, not f32[1]");
  EXPECT_FAILS(first<ops::split_to_sequence>({b, integers({1})}), "do not add up");
  EXPECT_FAILS(first<ops::reshape>({both, integers({1})}), "input 0 is sequence");
}

TEST(Filtering, NonZeroListsPositionsInCOrder) {
  const NDArray x = array({2, 5}, {0, -0.0F, NAN, 0, 0, 1, 0, 2, 0, -3}, 'f');
  EXPECT_ARRAY_EQ(first<ops::non_zero>({x}), array<int64_t>({2, 4}, {0, 1, 1, 1, 2, 0, 2, 4}));
  EXPECT_EQ(first<ops::non_zero>({x.like()}).shape(), (Shape{2, 0}));
  EXPECT_EQ(first<ops::non_zero>({integer(3)}).shape(), (Shape{0, 1}));
  const NDArray mask = array<bool>({3}, {false, true, true});
  EXPECT_FAILS(first<ops::compress>({x, mask}, {.iArgs = {0}}), "2");
  EXPECT_ARRAY_EQ(first<ops::compress>({strings({3}, {"a", "b", "c"}), mask}), strings({2}, {"b", "c"}));
}

TEST(Filtering, UniqueGroupsNansAndTakesStrings) {
  const auto results = all<ops::unique_slices>({array({5}, {NAN, 2, NAN, -1, 2})});
  EXPECT_ARRAY_EQ(results[0], array({3}, {-1, 2, NAN}));
  EXPECT_ARRAY_EQ(results[1], integers({3, 1, 0}));
  EXPECT_ARRAY_EQ(results[2], integers({2, 1, 2, 0, 1}));
  EXPECT_ARRAY_EQ(results[3], integers({1, 2, 2}));
  EXPECT_ARRAY_EQ(first<ops::unique_slices>({strings({3}, {"b", "a", "b"})}, {.bArgs = {false}}),
                  strings({2}, {"b", "a"}));
  EXPECT_EQ(first<ops::unique_slices>({NDArray()}).shape(), (Shape{0}));
}

TEST(Text, IsSplitAndNormalised) {
  const auto parts = all<ops::string_split>({strings({2}, {" a  b c ", ""})}, {.iArgs = {1}, .sArgs = {""}});
  EXPECT_ARRAY_EQ(parts[0], strings({2, 2}, {"a", "b c", "", ""}));
  EXPECT_ARRAY_EQ(parts[1], integers({2, 0}));
  const ops::OpArgs upper{.iArgs = {static_cast<int64_t>(ops::CaseChange::Upper)}};
  const NDArray stop = strings({1}, {"ÜBER"});
  EXPECT_ARRAY_EQ(first<ops::string_normalize>({strings({2}, {"über", "Ёж"}), stop}, upper), strings({1}, {"ЁЖ"}));
  EXPECT_FAILS(first<ops::string_normalize>({strings({1}, {"a\xff"}), stop}, upper), "not UTF-8");
}

TEST(Text, IsLookedUpAndCounted) {
  EXPECT_ARRAY_EQ(first<ops::lookup>({array({3}, {NAN, 1, 5}), array({3}, {1, NAN, 1}),
                                      strings({3}, {"x", "nan", "one"}), strings({}, {"?"})}),
                  strings({3}, {"nan", "one", "?"}));
  const NDArray text = strings({4}, {"a", "b", "a", "a"});
  const NDArray pool = strings({6}, {"a", "z", "a", "a", "b", "z"});
  const ops::OpArgs args{.iArgs = {1, 2, 1, static_cast<int64_t>(ops::TermWeight::WeightedCount)}};
  EXPECT_ARRAY_EQ(
      first<ops::ngram_counts>({text, pool, integers({0, 2}), integers({0, 1, 2, 3}), array({4}, {1, 1, 10, 1})}, args),
      array({4}, {3, 0, 20, 0}));
  EXPECT_FAILS(first<ops::ngram_counts>({text, pool, integers({0, 2}), integers({0})}, args), "more than 1 n-grams");
  EXPECT_FAILS(first<ops::ngram_counts>({text, pool, integers({0, 9}), integers({0})}, args), "from 0 to 6, not 9");
}

bool matches(const std::string& pattern, const std::string& text) {
  return first<ops::regex_full_match>({strings({}, {text})}, {.sArgs = {pattern}}).e<bool>(0);
}

TEST(Regex, FollowsRe2Syntax) {
  // A pattern, a text that it matches, and one that it does not.
  const std::vector<std::array<std::string, 3>> cases{
      {"", "", "a"},
      {"a|bc|", "bc", "b"},
      {"(ab)*c+?d?", "ababcc", "abacc"},
      {"a{2,3}b{2}c{1,}", "aaabbc", "aaaabbc"},
      {"a{,2}", "a{,2}", "a"},
      {"..", "模😀", "a\n"},
      {"(?s).", "\n", "\xff"},
      {R"([]a-c\d-]+)", "]b7-", "d"},
      {R"([^\W_][[:^alpha:]][[:upper:]])", "a1Z", "_1Z"},
      {"(?i)é(?-i)x(?i:[y-z])", "ÉxZ", "ÉXZ"},
      {R"(\x41\x{6a21}\101\t\.)", "A模A\t.", "A模A\ta"},
      {R"(\Qa.|\E+b)", "a.||b", "ax|b"},
      {R"(.\b.\B.)", "a  ", "ab "},
      {"(?m)^a$\n^(?P<n>b)$", "a\nb", "a\nb\n"},
      {"(a*)*(|b)+", "aab", "ba"},
  };
  for (const auto& [pattern, yes, no] : cases) {
    EXPECT_TRUE(matches(pattern, yes)) << pattern;
    EXPECT_FALSE(matches(pattern, no)) << pattern;
  }
  for (const char* pattern :
       {"(a", "a)", "[a", "*a", "a**", "[b-a]", "a{1001}", "(?=a)", "(a)\\1", "a\\", "[[:x:]]", "\\pL"}) {
    EXPECT_FAILS(matches(pattern, ""), "pattern") << pattern;
  }
}

TEST(Regex, NeitherBacktracksNorRecurses) {
  EXPECT_FALSE(matches("(a+)+b", std::string(200'000, 'a')));
  EXPECT_FAILS(matches(std::string(100'000, '('), ""), "nests over 100");
  EXPECT_FAILS(matches("((a{1000}){1000}){1000}", ""), "too large");
}

}  // namespace
}  // namespace sd::test
