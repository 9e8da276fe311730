#include "formats/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "formats/mapped_file.h"
#include "formats/save_file.h"

namespace sd::formats {
namespace {

constexpr std::pair<std::string_view, DataType> kTypeCodes[] = {
    {"b1", DataType::BOOL},  {"f2", DataType::HALF},   {"f4", DataType::FLOAT32}, {"f8", DataType::DOUBLE},
    {"i1", DataType::INT8},  {"i2", DataType::INT16},  {"i4", DataType::INT32},   {"i8", DataType::INT64},
    {"u1", DataType::UINT8}, {"u2", DataType::UINT16}, {"u4", DataType::UINT32},  {"u8", DataType::UINT64},
};

struct Header {
  TensorType type;
  bool bigEndian = false;
  char order = 'c';
};

/// Reads the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }, with its keys in any order.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    unsigned seen = 0;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        readType(header);
        seen |= 1U;
      } else if (key == "fortran_order") {
        header.order = accept("True") ? 'f' : 'c';
        if (header.order == 'c') expect("False");
        seen |= 2U;
      } else if (key == "shape") {
        header.type.shape = shape();
        seen |= 4U;
      } else {
        throw badFile("the .npy header has an unknown key '{}'", key);
      }
      accept(",");
    }
    if (seen != 7U) throw badFile("the .npy header lacks one of descr, fortran_order and shape");
    return header;
  }

 private:
  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!accept(token)) throw malformed(token);
  }
  Error malformed(std::string_view wanted) const {
    return badFile("the .npy header is damaged: expected {} at '{}'", wanted, rest_.substr(0, 16));
  }

  std::string_view quoted() {
    const char quote = accept("'") ? '\'' : '"';
    if (quote == '"') expect("\"");
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect({&quote, 1});
    return text;
  }

  void readType(Header& header) {
    if (accept("[")) throw unsupported("structured .npy arrays are not supported");
    const std::string_view descr = quoted();
    const std::string_view code = descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
    const auto* entry = std::ranges::find(kTypeCodes, code, [](const auto& known) { return known.first; });
    if (entry == std::end(kTypeCodes)) throw unsupported("the .npy element type '{}' is not supported", descr);
    header.type.dtype = entry->second;
    header.bigEndian = descr.starts_with('>');
  }

  Shape shape() {
    Shape sizes;
    expect("(");
    while (!accept(")")) {
      int64_t size = 0;
      const auto [end, failure] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (failure != std::errc()) throw malformed("a size");
      rest_.remove_prefix(end - rest_.data());
      sizes.push_back(size);
      accept("L");  // as Python 2 wrote long integers
      accept(",");
    }
    return sizes;
  }

  std::string_view rest_;
};

std::string_view take(std::string_view& bytes, size_t count, std::string_view what) {
  if (count > bytes.size())
    throw badFile("the file is cut short: {} bytes of {} are missing", count - bytes.size(), what);
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

std::string encodeHeader(const TensorType& type, char order) {
  const auto* entry = std::ranges::find(kTypeCodes, type.dtype, [](const auto& known) { return known.second; });
  if (entry == std::end(kTypeCodes)) throw unsupported(".npy cannot hold {}; save to a .pb file", type.dtype);
  std::string sizes;
  for (const int64_t size : type.shape) sizes += formatText("{}, ", size);
  std::string text = "{";
  text += formatText("'descr': '{}{}', 'fortran_order': {}, 'shape': ({}), ", sizeOf(type.dtype) == 1 ? "|" : "<",
                     entry->first, order == 'f' ? "True" : "False", sizes);
  text += '}';
  constexpr int64_t kPrefixBytes = kNpyMagic.size() + 4;
  text.resize(roundUp(kPrefixBytes + std::ssize(text) + 1, 64) - kPrefixBytes - 1, ' ');
  text += '\n';
  const char versionAndLength[] = {1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8U)};
  return std::string(kNpyMagic).append(versionAndLength, sizeof versionAndLength).append(text);
}

}  // namespace

NDArray decodeNpy(std::string_view bytes) {
  const int version = static_cast<uint8_t>(take(bytes, kNpyMagic.size() + 2, "the header")[kNpyMagic.size()]);
  if (version < 1 || version > 3) throw unsupported(".npy version {} is not supported", version);
  uint32_t headerBytes = 0;
  const std::string_view length = take(bytes, version == 1 ? 2 : 4, "the header");
  std::memcpy(&headerBytes, length.data(), length.size());
  const Header header = HeaderParser(take(bytes, headerBytes, "the header")).parse();

  checkShape(header.type.shape);
  const std::string_view data = take(bytes, header.type.bytes(), "the data");
  NDArray array = borrowStored(data, header.type, nullptr, header.order).dup(header.order);
  if (header.bigEndian) {
    const int64_t width = sizeOf(array.dataType());
    for (int64_t at = 0; at < std::ssize(data); at += width)
      std::reverse(array.buffer() + at, array.buffer() + at + width);
  }
  return array;
}

void saveNpy(const NDArray& array, const std::filesystem::path& path) {
  const NDArray dense = array.ordering() == 'f' ? array : array.contiguous();
  saveFile(path, {encodeHeader(dense.desc(), dense.ordering()), bytesOf(dense)});
}

}  // namespace sd::formats
