#include <ostream>

#include "array/ndarray.h"

namespace sd {
namespace {

constexpr int64_t kPrintedInFull = 1000;
constexpr int64_t kEdgeItems = 3;

class Printer {
 public:
  explicit Printer(const NDArray& array) : array_(array) {}

  std::string print() {
    printAxis(0, 0);  // the first pass only finds the column width
    text_.clear();
    printAxis(0, 0);
    return text_;
  }

 private:
  std::string elementText(int64_t index) const {
    const DataType type = array_.dataType();
    if (type == DataType::BOOL) return array_.e<bool>(index) ? "true" : "false";
    if (type == DataType::UTF8) return formatText("\"{}\"", array_.stringAt(index));
    if (isFloating(type) || isNarrow(type)) return toText(array_.e<double>(index));
    return isUnsigned(type) ? toText(array_.e<uint64_t>(index)) : toText(array_.e<int64_t>(index));
  }

  void printAxis(int axis, int64_t index) {
    if (axis == array_.rankOf()) {
      const std::string element = elementText(index);
      width_ = std::max(width_, element.size());
      text_.append(width_ - element.size(), ' ').append(element);
      return;
    }
    const int innerAxes = array_.rankOf() - axis - 1;
    std::string separator = ",";
    separator.append(innerAxes, '\n').append(innerAxes == 0 ? 1 : axis + 1, ' ');
    const int64_t size = array_.sizeAt(axis);
    text_ += '[';
    for (int64_t i = 0; i < size; ++i) {
      if (i > 0) text_ += separator;
      if (i == kEdgeItems && size > 2 * kEdgeItems && array_.lengthOf() > kPrintedInFull) {
        text_.append("...").append(separator);
        i = size - kEdgeItems;
      }
      printAxis(axis + 1, index * size + i);
    }
    text_ += ']';
  }

  const NDArray& array_;
  std::string text_;
  size_t width_ = 0;
};

}  // namespace

std::string toString(const NDArray& array) {
  if (array.isNone()) return "none";
  if (array.isSequence()) {
    std::string text = formatText("sequence of {} {} arrays", array.items().size(), array.itemType());
    for (const NDArray& item : array.items()) text.append("\n").append(toString(item));
    return text;
  }
  return formatText("{}{}{}", array.desc(), array.rankOf() > 1 && !array.isEmpty() ? "\n" : " ",
                    array.isEmpty() ? "[]" : Printer(array).print());
}

std::ostream& operator<<(std::ostream& out, const NDArray& array) { return out << toString(array); }

}  // namespace sd
