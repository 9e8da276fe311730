#include "formats/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "array/ndarray_factory.h"
#include "array/utf8.h"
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
  /// Strings are padded with zeros to `width` characters, of one byte or four.
  int64_t width = 0;
  int64_t characterBytes = 0;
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
    header.bigEndian = descr.starts_with('>');
    if (code.starts_with('U') || code.starts_with('S')) {
      header.type.dtype = DataType::UTF8;
      header.characterBytes = code[0] == 'U' ? 4 : 1;
      std::from_chars(code.data() + 1, code.data() + code.size(), header.width);
      if (header.width > 0) return;
    }
    if (code == "O") throw unsupported("the .npy file holds pickled objects; save strings with astype(str)");
    const auto* entry = std::ranges::find(kTypeCodes, code, [](const auto& known) { return known.first; });
    if (entry == std::end(kTypeCodes)) throw unsupported("the .npy element type '{}' is not supported", descr);
    header.type.dtype = entry->second;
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

NDArray decodeStrings(const Header& header, std::string_view bytes) {
  const int64_t count = header.type.length();
  if (count > 0 && header.width > std::ssize(bytes) / header.characterBytes / count) {
    throw badFile("the file is cut short: it lacks some of {} strings of {} characters", count, header.width);
  }
  std::vector<std::string> strings(count);
  for (std::string& text : strings) {
    std::string_view stored = take(bytes, header.width * header.characterBytes, "the data");
    if (header.characterBytes == 1) text = stored;
    for (; header.characterBytes == 4 && !stored.empty(); stored.remove_prefix(4)) {
      uint32_t code = 0;
      std::memcpy(&code, stored.data(), sizeof code);
      appendCodePoint(text, header.bigEndian ? __builtin_bswap32(code) : code);
    }
    text.resize(text.find_last_not_of('\0') + 1);
  }
  return NDArrayFactory::strings({count}, std::move(strings)).view(TensorDesc::dense(header.type, header.order));
}

std::string encodeHeader(std::string_view descr, const Shape& shape, char order) {
  std::string sizes;
  for (const int64_t size : shape) sizes += formatText("{}, ", size);
  std::string text = "{";
  text +=
      formatText("'descr': '{}', 'fortran_order': {}, 'shape': ({}), ", descr, order == 'f' ? "True" : "False", sizes);
  text += '}';
  constexpr int64_t kPrefixBytes = kNpyMagic.size() + 4;
  text.resize(roundUp(kPrefixBytes + std::ssize(text) + 1, 64) - kPrefixBytes - 1, ' ');
  text += '\n';
  const char versionAndLength[] = {1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8U)};
  return std::string(kNpyMagic).append(versionAndLength, sizeof versionAndLength).append(text);
}

void saveStrings(const NDArray& array, const std::filesystem::path& path) {
  std::vector<std::u32string> strings;
  size_t width = 1;
  for (const std::string& text : array.toStrings()) {
    std::u32string& codes = strings.emplace_back();
    for (std::string_view rest = text; !rest.empty();) codes += takeCodePoint(rest);
    if (codes.ends_with(U'\0') || codes.find(kInvalidCodePoint) != std::u32string::npos) {
      throw unsupported(".npy cannot hold string {}, which is not UTF-8 or ends in a zero; save to a .pb file",
                        strings.size() - 1);
    }
    width = std::max(width, codes.size());
  }
  std::u32string padded;
  for (const std::u32string& codes : strings) padded.append(codes).append(width - codes.size(), 0);
  saveFile(path, {encodeHeader(formatText("<U{}", width), array.shape(), 'c'),
                  {reinterpret_cast<const char*>(padded.data()), padded.size() * sizeof(char32_t)}});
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
  if (header.type.dtype == DataType::UTF8) return decodeStrings(header, bytes);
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
  if (array.dataType() == DataType::UTF8) return saveStrings(array, path);
  const auto* entry = std::ranges::find(kTypeCodes, array.dataType(), [](const auto& known) { return known.second; });
  if (entry == std::end(kTypeCodes)) throw unsupported(".npy cannot hold {}; save to a .pb file", array.dataType());
  const std::string descr = formatText("{}{}", sizeOf(array.dataType()) == 1 ? "|" : "<", entry->first);
  const NDArray dense = array.ordering() == 'f' ? array : array.contiguous();
  saveFile(path, {encodeHeader(descr, dense.shape(), dense.ordering()), bytesOf(dense)});
}

}  // namespace sd::formats
