#include <charconv>

#include "array/ndarray_factory.h"
#include "formats/ncnn/functions.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/unary.h"

namespace sd::formats::ncnn {
namespace {

// As in ncnn, integers stay exact until they meet a float or a function of floats.
struct Number {
  Term value;
  bool isFloat = false;

  Term real() const { return isFloat ? value : value.cast(DataType::FLOAT32); }
  Term integer() const { return isFloat ? value.cast(DataType::INT64) : value; }
};

bool isAmong(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) != 0;
}

std::optional<Number> call(std::string_view name, const Number& x) {
  if (name == "erf") return Number{x.real().apply<ops::erf>(), true};
  const auto function = std::ranges::find(unaryFunctions(), name, &UnaryFunction::name);
  if (function == unaryFunctions().end()) return std::nullopt;
  if (isAmong(name, {"abs", "neg", "sign", "square"})) return Number{function->apply(x.value), x.isFloat};
  if (!isAmong(name, {"floor", "ceil", "round", "trunc"})) return Number{function->apply(x.real()), true};
  if (!x.isFloat) return x;
  // Here ties go away from zero.
  const Term whole = name == "round" ? x.value + x.value.apply<ops::sign>() * 0.5 : function->apply(x.value);
  return Number{whole.cast(DataType::INT64)};
}

std::optional<Number> call(std::string_view name, const Number& a, const Number& b) {
  constexpr std::pair<std::string_view, const ops::OpDef*> kBitFunctions[] = {{"and", &ops::bitwise_and::kDef},
                                                                              {"or", &ops::bitwise_or::kDef},
                                                                              {"xor", &ops::bitwise_xor::kDef},
                                                                              {"lshift", &ops::shift_bits::kDef},
                                                                              {"rshift", &ops::rshift_bits::kDef}};
  for (const auto& [bitName, op] : kBitFunctions) {
    if (name == bitName) return Number{a.integer().applyAll(*op, 1, {b.integer()})[0]};
  }
  const bool areIntegers = !a.isFloat && !b.isFloat;
  if (name == "//" && areIntegers) return Number{a.value / b.value};
  if (name == "remainder") return Number{a.real().apply<ops::floormod>({b.real()}), true};
  const auto function = std::ranges::find(binaryFunctions(), name, &BinaryFunction::name);
  if (function == binaryFunctions().end()) return std::nullopt;
  if (areIntegers && isAmong(name, {"+", "-", "*", "max", "min"})) return Number{function->apply(a.value, b.value)};
  return Number{function->apply(a.real(), b.real()), true};
}

// The text has at most 255 bytes, which bounds the recursion.
class Parser {
 public:
  Parser(const LayerReader& layer, std::string_view text) : layer_(layer), rest_(text) {}

  std::vector<Number> wholeList() {
    std::vector<Number> items = list();
    if (!rest_.empty()) throw badFile("'{}' is left over", rest_);
    return items;
  }

 private:
  bool accept(char sign) {
    const bool found = rest_.starts_with(sign);
    if (found) rest_.remove_prefix(1);
    return found;
  }

  std::vector<Number> list() {
    std::vector<Number> items{item()};
    while (accept(',')) items.push_back(item());
    return items;
  }

  Number item() {
    const std::string_view word = rest_.substr(0, rest_.find_first_of("(),"));
    rest_.remove_prefix(word.size());
    if (word.empty()) throw badFile("a value is missing");
    if (!accept('(')) return leaf(word);
    const std::vector<Number> arguments = list();
    if (!accept(')')) throw badFile("a bracket is not closed");
    std::optional<Number> result;
    if (arguments.size() == 1) result = call(word, arguments[0]);
    if (arguments.size() == 2) result = call(word, arguments[0], arguments[1]);
    if (!result) throw unsupported("there is no function '{}' of {} arguments", word, arguments.size());
    return *result;
  }

  Number leaf(std::string_view word) const {
    const size_t extent = std::string_view("whdcn").find(word.back());
    if (word.size() == 2 && word[0] >= '0' && word[0] <= '9' && extent != std::string_view::npos) {
      const Blob& blob = layer_.input(word[0] - '0');
      return {word[1] == 'n' ? blob.value.vector({1}) : blob.length(static_cast<Extent>(extent))};
    }
    const auto parses = [&](auto& value) {
      const auto [end, failure] = std::from_chars(word.begin(), word.end(), value);
      return failure == std::errc() && end == word.end();
    };
    if (int32_t integer = 0; parses(integer)) return {layer_.constant(NDArrayFactory::vector<int64_t>({integer}))};
    if (float real = 0; parses(real)) return {layer_.constant(NDArrayFactory::vector({real})), true};
    throw badFile("'{}' is not a number or an extent", word);
  }

  const LayerReader& layer_;
  std::string_view rest_;
};

}  // namespace

std::vector<Term> evaluateExpressions(const LayerReader& layer, int id) {
  std::string text = layer.text(id);
  std::erase(text, ' ');
  std::vector<Term> values;
  try {
    for (const Number& number : Parser(layer, text).wholeList()) values.push_back(number.integer());
  } catch (const Error& error) {
    throw error.within(formatText("the expression '{}'", text));
  }
  return values;
}

}  // namespace sd::formats::ncnn
