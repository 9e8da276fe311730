// A vocabulary is usually far larger than the input, so these ops make a table of the input, and then go through the
// vocabulary once.
#include <cmath>
#include <cstring>
#include <map>
#include <unordered_map>
#include <utility>

#include "array/ndarray_factory.h"
#include "ops/common/rules.h"
#include "ops/declarable/strings.h"

namespace sd::ops {
namespace {

using Arrays = std::vector<NDArray>;
using Integers = std::vector<int64_t>;

constexpr int64_t kAbsent = -1;

// The elements of two arrays as numbers that are equal where they are. Those that the first array lacks are kAbsent.
struct Numbered {
  Integers input;
  Integers vocabulary;
  int64_t distinct = 0;
};

template <typename Key, typename Element>
Numbered numberBy(std::span<const Element> input, std::span<const Element> vocabulary) {
  Numbered result{Integers(input.size()), Integers(vocabulary.size())};
  std::unordered_map<Key, int64_t> numbers(2 * input.size());
  std::ranges::transform(input, result.input.begin(), [&](const Element& element) {
    return numbers.try_emplace(element, std::ssize(numbers)).first->second;
  });
  std::ranges::transform(vocabulary, result.vocabulary.begin(), [&](const Element& element) {
    const auto found = numbers.find(element);
    return found != numbers.end() ? found->second : kAbsent;
  });
  result.distinct = std::ssize(numbers);
  return result;
}

Integers bitsOf(const NDArray& array) {
  if (!isFloating(array.dataType())) return array.toVector<int64_t>();
  Integers bits;
  for (const double value : array.toVector<double>()) {
    bits.push_back(std::isnan(value) ? -1 : value == 0 ? 0 : std::bit_cast<int64_t>(value));
  }
  return bits;
}

Numbered numberElements(const NDArray& input, const NDArray& vocabulary) {
  const DataType type = input.dataType();
  if (type >= DataType::SEQUENCE ||
      (type != vocabulary.dataType() && !(isInteger(type) && isInteger(vocabulary.dataType())))) {
    throw badType("{} cannot be looked up in {}", input.desc(), vocabulary.desc());
  }
  if (type != DataType::UTF8) return numberBy<int64_t, int64_t>(bitsOf(input), bitsOf(vocabulary));
  const auto strings = [](const NDArray& array) {
    return std::span(reinterpret_cast<const std::string*>(array.buffer()), array.lengthOf());
  };
  return numberBy<std::string_view, std::string>(strings(input), strings(vocabulary));
}

Arrays lookUp(const OpCall& call, const KernelOptions& /*options*/) {
  const NDArray& values = call.value(2);
  if (values.lengthOf() != call.input(1).length())
    throw badShape("keys {} do not fit values {}", call.input(1), values.desc());
  inputOfType(call, 3, values.dataType());
  checkOneElement(call, 3);
  const NDArray result = NDArray::allocate({values.dataType(), call.input(0).shape});
  const Numbered numbered = numberElements(call.value(0), call.value(1));
  const int64_t size = sizeOf(values.dataType());
  std::vector<const std::byte*> sources(numbered.distinct, call.value(3).buffer());
  for (int64_t key = 0; key < values.lengthOf(); ++key) {
    if (numbered.vocabulary[key] != kAbsent) sources[numbered.vocabulary[key]] = values.buffer() + key * size;
  }
  std::byte* to = result.buffer();
  for (const int64_t number : numbered.input) {
    if (values.dataType() == DataType::UTF8) {
      *reinterpret_cast<std::string*>(to) = *reinterpret_cast<const std::string*>(sources[number]);
    } else {
      std::memcpy(to, sources[number], size);
    }
    to += size;
  }
  return {result};
}

enum NgramInput : size_t { kX, kPool, kStarts, kColumns, kWeights };

// The column of each n-gram whose items all occur in the input.
std::map<Integers, int64_t> possibleNgrams(const OpCall& call, const Integers& pool,
                                           const SmallVector<int64_t>& columns) {
  SmallVector<int64_t> starts = call.integers(kStarts);
  starts.push_back(std::ssize(pool));
  std::map<Integers, int64_t> ngrams;
  size_t index = 0;
  for (int64_t n = 1; n < std::ssize(starts); ++n) {
    const int64_t end = inRange(starts[n], 0, std::ssize(pool), "the start of some n-grams");
    const int64_t begin = inRange(starts[n - 1], 0, end, "the start of some n-grams");
    if ((end - begin) % n != 0)
      throw badArgument("{} items of the pool are no whole number of {}-grams", end - begin, n);
    for (auto first = pool.begin() + begin; first != pool.begin() + end; first += n, ++index) {
      if (index == columns.size()) throw badArgument("the pool has more than {} n-grams", columns.size());
      if (std::count(first, first + n, kAbsent) == 0) ngrams[{first, first + n}] = columns[index];
    }
  }
  return ngrams;
}

void countRow(std::span<const int64_t> row, const std::map<Integers, int64_t>& ngrams, const OpArgs& args,
              float* counts) {
  const int64_t length = std::ssize(row);
  Integers ngram;
  for (int64_t step = 1; step - 1 <= args.i(2) && step <= length; ++step) {
    for (int64_t first = 0; first < length; ++first) {
      ngram.clear();
      for (int64_t at = first; at < length && std::ssize(ngram) < args.i(1); at += step) {
        ngram.push_back(row[at]);
        const auto found = ngrams.lower_bound(ngram);
        if (found == ngrams.end() || std::ranges::mismatch(ngram, found->first).in1 != ngram.end()) break;
        // A single item is the same 1-gram at every step.
        const bool counted = std::ssize(ngram) >= args.i(0) && (ngram.size() > 1 || step == 1);
        if (counted && found->first.size() == ngram.size()) ++counts[found->second];
      }
    }
  }
}

Arrays countNgrams(const OpCall& call, const KernelOptions& /*options*/) {
  Shape shape = call.input(kX).shape;
  if (shape.empty() || shape.size() > 2) throw badShape("x must be [length] or [rows,length], not {}", shape);
  const auto mode = static_cast<TermWeight>(inRange(call.args.i(3), 0, 2, "the kind of weight"));
  const SmallVector<int64_t> columns = call.integers(kColumns);
  int64_t width = 0;
  for (const int64_t column : columns) width = std::max(width, inRange(column, 0, INT32_MAX, "a column") + 1);
  if (call.has(kWeights) && inputOfType(call, kWeights, DataType::FLOAT32).length() < width) {
    throw badShape("weights {} do not cover {} columns", call.input(kWeights), width);
  }
  const Numbered numbered = numberElements(call.value(kX), call.value(kPool));
  const auto ngrams = possibleNgrams(call, numbered.vocabulary, columns);
  const int64_t length = std::exchange(shape.back(), width);
  const NDArray result = NDArrayFactory::create<float>('c', shape);
  const float* weights = call.has(kWeights) ? call.value(kWeights).bufferAsT<float>() : nullptr;
  for (int64_t row = 0; row * length < std::ssize(numbered.input); ++row) {
    float* counts = result.bufferAsT<float>() + row * width;
    countRow(std::span(numbered.input).subspan(row * length, length), ngrams, call.args, counts);
    for (int64_t i = 0; mode != TermWeight::Count && i < width; ++i) {
      if (counts[i] == 0) continue;
      counts[i] = (mode == TermWeight::Presence ? 1 : counts[i]) * (weights != nullptr ? weights[i] : 1);
    }
  }
  return {result};
}

}  // namespace

const OpDef lookup::kDef{
    .name = "lookup",
    .summary = "x, keys, values, fallback: the value for each element of x",
    .minInputs = 4,
    .maxInputs = 4,
    .elements = ElementUse::Moves,
    .compute = lookUp,
};

const OpDef ngram_counts::kDef{
    .name = "ngram_counts",
    .summary =
        "x, pool, starts, columns, weights?: how often n-grams occur. I: shortest, longest, most skipped, weighting",
    .minInputs = 4,
    .maxInputs = 5,
    .elements = ElementUse::Compares,
    .compute = countNgrams,
};

}  // namespace sd::ops
