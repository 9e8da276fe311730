#include "formats/ncnn/param.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

#include "formats/ncnn/ncnn.h"
#include "formats/node_limit.h"

namespace sd::formats::ncnn {
namespace {

constexpr std::string_view kMagic = "7767517";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kSpaces = " \t\r\n\v\f";
constexpr int kIds = 32;
/// An array in the older form has this key, less its id.
constexpr int kArrayKey = -23300;
constexpr size_t kLongestName = 255;

template <typename T>
std::optional<T> parseNumber(std::string_view token) {
  if (token.starts_with('+')) token.remove_prefix(1);
  T value{};
  const auto [end, failure] = std::from_chars(token.begin(), token.end(), value);
  return failure == std::errc() && end == token.end() ? std::optional(value) : std::nullopt;
}

std::string_view shortened(std::string_view token) { return token.substr(0, 60); }

// As for ncnn, a line's end is a space like any other.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) {
    if (rest_.starts_with(kByteOrderMark)) rest_.remove_prefix(kByteOrderMark.size());
    // Text in memory often comes with its terminator.
    while (rest_.ends_with('\0')) rest_.remove_suffix(1);
    skip(0);
  }

  bool atEnd() const { return rest_.empty(); }
  int64_t line() const { return line_; }
  bool startsWith(std::string_view word) const {
    return rest_.starts_with(word) && (rest_.size() == word.size() || kSpaces.find(rest_[word.size()]) != kSpaces.npos);
  }
  bool atParameter() const {
    const size_t sign = rest_.find_first_not_of("-0123456789");
    return sign != 0 && sign != rest_.npos && rest_[sign] == '=';
  }

  std::string name(std::string_view what) {
    if (atEnd()) throw badFile("the file ends where {} should be", what);
    const std::string_view token = skip(rest_.find_first_of(kSpaces));
    if (token.size() > kLongestName) throw badFile("{} has more than {} bytes", what, kLongestName);
    return std::string(token);
  }

  int32_t count(std::string_view what) {
    const std::string token = name(what);
    const int32_t value = parseNumber<int32_t>(token).value_or(-1);
    if (value < 0) throw badFile("{} is '{}', which is not a count", what, shortened(token));
    return value;
  }

  std::string_view parameter() {
    const size_t value = rest_.find('=') + 1;
    if (!rest_.substr(value).starts_with('"')) return skip(rest_.find_first_of(kSpaces));
    const size_t close = rest_.find_first_of("\"\n", value + 1);
    if (close == rest_.npos || rest_[close] != '"') throw badFile("a quote is not closed");
    return skip(close + 1);
  }

 private:
  std::string_view skip(size_t length) {
    const std::string_view token = rest_.substr(0, length);
    const std::string_view passed = rest_.substr(0, rest_.find_first_not_of(kSpaces, token.size()));
    line_ += std::ranges::count(passed, '\n');
    rest_.remove_prefix(passed.size());
    return token;
  }

  std::string_view rest_;
  int64_t line_ = 1;
};

Layer parseLayer(Tokens& tokens) {
  Layer layer{.line = tokens.line()};
  try {
    layer.type = tokens.name("the type");
    layer.name = tokens.name("the name");
    const int32_t inputs = tokens.count("the number of inputs");
    const int32_t outputs = tokens.count("the number of outputs");
    for (int32_t i = 0; i < inputs; ++i) layer.inputs.push_back(tokens.name("an input"));
    for (int32_t i = 0; i < outputs; ++i) layer.outputs.push_back(tokens.name("an output"));
    while (tokens.atParameter()) layer.parameters.add(tokens.parameter());
  } catch (const Error& error) {
    throw error.within(layer.place());
  }
  return layer;
}

}  // namespace

Parameters::Cell Parameters::readCell(std::string_view token) {
  if (const std::optional<int32_t> integer = parseNumber<int32_t>(token)) return {*integer, false};
  const std::optional<double> real = parseNumber<double>(token);
  if (!real || token.find_first_of(".eEn") == token.npos)
    throw badFile("'{}' is not a 32-bit number", shortened(token));
  // FLT_MAX may be rounded up in print.
  const double highest = std::numeric_limits<float>::max();
  const double bounded = std::isfinite(*real) ? std::clamp(*real, -highest, highest) : *real;
  return {std::bit_cast<int32_t>(static_cast<float>(bounded)), true};
}

void Parameters::add(std::string_view token) {
  const size_t sign = token.find('=');
  const int64_t key = parseNumber<int32_t>(token.substr(0, sign)).value_or(kIds);
  const int64_t id = key <= kArrayKey ? kArrayKey - key : key;
  if (id < 0 || id >= kIds) throw badFile("the id in '{}' is not from 0 to {}", shortened(token), kIds - 1);
  std::string_view rest = token.substr(sign + 1);
  if (rest.empty()) throw badFile("parameter {} has no value", id);
  Value value;
  if (rest.starts_with('"') || (std::isalpha(static_cast<unsigned char>(rest[0])) != 0 && !parseNumber<double>(rest))) {
    value.text = rest.starts_with('"') ? rest.substr(1, rest.size() - 2) : rest;
    if (value.text.size() > kLongestName) throw badFile("parameter {} has more than {} bytes", id, kLongestName);
    rest = {};
  }
  while (!rest.empty()) {
    const std::string_view item = rest.substr(0, rest.find(','));
    value.cells.push_back(readCell(item));
    rest.remove_prefix(std::min(item.size() + 1, rest.size()));
  }
  if (key <= kArrayKey) {
    if (value.cells.empty() || value.cells[0].isFloat || value.cells[0].bits != std::ssize(value.cells) - 1) {
      throw badFile("the array '{}' does not start with the number of its items", shortened(token));
    }
    value.cells.erase(value.cells.begin());
  } else if (!value.cells.empty() && value.cells[0].isFloat) {
    // In the newer form, the first item types them all.
    for (Cell& cell : value.cells) {
      if (!cell.isFloat) cell = {std::bit_cast<int32_t>(static_cast<float>(cell.bits)), true};
    }
  }
  values_[static_cast<int>(id)] = std::move(value);
}

const std::vector<Parameters::Cell>& Parameters::cells(int id) const {
  static const std::vector<Cell> kNone;
  if (!has(id)) return kNone;
  const Value& value = values_.at(id);
  if (!value.text.empty()) throw badFile("parameter {} must be a number, not '{}'", id, value.text);
  return value.cells;
}

Parameters::Integers Parameters::integers(int id) const {
  Integers values;
  for (const Cell& cell : cells(id)) {
    // Zero is the same in both readings.
    if (cell.isFloat && cell.bits != 0) {
      throw badFile("parameter {} must be an integer, not {}", id, std::bit_cast<float>(cell.bits));
    }
    values.push_back(cell.bits);
  }
  return values;
}

std::vector<float> Parameters::reals(int id) const {
  std::vector<float> values;
  for (const Cell& cell : cells(id)) values.push_back(std::bit_cast<float>(cell.bits));
  return values;
}

int64_t Parameters::integer(int id, int64_t fallback) const {
  if (has(id) && cells(id).size() != 1) throw badFile("parameter {} must be one number", id);
  return has(id) ? integers(id)[0] : fallback;
}

int64_t Parameters::count(int id, int64_t fallback) const {
  const int64_t value = integer(id, fallback);
  if (value < 1) throw badFile("parameter {} must be positive, not {}", id, value);
  return value;
}

float Parameters::real(int id, float fallback) const {
  if (has(id) && cells(id).size() != 1) throw badFile("parameter {} must be one number", id);
  return has(id) ? reals(id)[0] : fallback;
}

std::string Parameters::text(int id) const {
  if (has(id) && !values_.at(id).cells.empty()) throw badFile("parameter {} must be a string", id);
  return has(id) ? values_.at(id).text : "";
}

std::string Layer::place() const { return formatText("line {}, layer '{}' ({})", line, name, type); }

bool recognizes(std::string_view bytes) { return Tokens(bytes.substr(0, 4096)).startsWith(kMagic); }

std::vector<Layer> parseLayers(std::string_view text) {
  if (!recognizes(text)) throw badFile("it is not an ncnn .param: it does not start with {}", kMagic);
  Tokens tokens(text);
  tokens.name("the magic number");
  const int32_t count = tokens.count("the number of layers");
  if (tokens.count("the number of blobs") == 0 || count == 0) throw badFile("it announces no layers or no blobs");
  checkNodeCount(count);
  std::vector<Layer> layers;
  while (std::ssize(layers) < count) {
    if (tokens.atEnd()) throw badFile("it announces {} layers, but ends after {}", count, layers.size());
    layers.push_back(parseLayer(tokens));
  }
  return layers;
}

}  // namespace sd::formats::ncnn
