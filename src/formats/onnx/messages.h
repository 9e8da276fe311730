#pragma once

#include <onnx.upb.h>

#include <limits>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>

namespace sd::formats::onnx {

inline std::string_view text(upb_StringView view) { return {view.data, view.size}; }

inline upb_StringView view(std::string_view text) { return {text.data(), text.size()}; }

/// The result of a call that builds a message, which fails only for want of memory.
template <typename Result>
Result allocated(Result result) {
  if (!result) throw std::bad_alloc();
  return result;
}

/// "Relu" in the standard domain, and "com.microsoft.Gelu" in another.
inline std::string qualifiedName(std::string_view domain, std::string_view name) {
  return domain.empty() || domain == "ai.onnx" ? std::string(name) : std::string(domain).append(".").append(name);
}

/// A repeated field: items(sdonnx_Graph_node, graph).
template <typename Item, typename Message>
std::span<const Item> items(const Item* (*field)(const Message*, size_t*), const Message* message) {
  size_t count = 0;
  const Item* first = field(message, &count);
  return {first, count};
}

/// Protobuf's limit on one message.
inline constexpr size_t kMaxMessageBytes = std::numeric_limits<int32_t>::max();

/// Owns messages.
class Arena {
 public:
  Arena() : arena_(upb_Arena_New(), upb_Arena_Free) {
    if (!arena_) throw std::bad_alloc();
  }

  upb_Arena* get() const { return arena_.get(); }

  /// Null if the bytes are malformed. Strings and raw tensor data in the message point into `bytes`.
  template <typename Message>
  const Message* parse(Message* (*parser)(const char*, size_t, const upb_ExtensionRegistry*, int, upb_Arena*),
                       std::string_view bytes) const {
    if (bytes.size() > kMaxMessageBytes) return nullptr;
    return parser(bytes.data(), bytes.size(), nullptr, kUpb_DecodeOption_AliasString, get());
  }

 private:
  std::unique_ptr<upb_Arena, void (*)(upb_Arena*)> arena_;
};

}  // namespace sd::formats::onnx
