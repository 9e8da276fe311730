#pragma once

#include <map>
#include <string>
#include <vector>

#include "array/shape.h"

// The text of a .param file.
namespace sd::formats::ncnn {

/// The usual marker for "unset" or "automatic".
inline constexpr int64_t kUnset = -233;

/// A layer's numbered parameters. Each getter throws if the value is of another kind.
class Parameters {
 public:
  using Integers = SmallVector<int64_t>;

  /// Reads one `id=value`.
  void add(std::string_view token);

  bool has(int id) const { return values_.contains(id); }
  int64_t integer(int id, int64_t fallback = 0) const;
  /// The same, but it must be positive.
  int64_t count(int id, int64_t fallback = 0) const;
  bool flag(int id, bool fallback = false) const { return integer(id, fallback ? 1 : 0) != 0; }
  float real(int id, float fallback = 0) const;
  Integers integers(int id) const;
  std::vector<float> reals(int id) const;
  std::string text(int id) const;

 private:
  /// ncnn never converts a number, so an integer in a float's place is that float's bits.
  struct Cell {
    int32_t bits;
    bool isFloat;
  };
  struct Value {
    std::vector<Cell> cells;
    std::string text;
  };

  static Cell readCell(std::string_view token);
  const std::vector<Cell>& cells(int id) const;

  std::map<int, Value> values_;
};

struct Layer {
  std::string type;
  std::string name;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Parameters parameters;
  int64_t line = 0;

  /// "line 4, layer 'conv1' (Convolution)".
  std::string place() const;
};

std::vector<Layer> parseLayers(std::string_view text);

}  // namespace sd::formats::ncnn
