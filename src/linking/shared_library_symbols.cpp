// Highway and utf8_range come as shared libraries only. The engine needs so little of them that it is defined
// here, and users need neither.

#include <hwy/targets.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

int64_t hwy::SupportedTargets() {
#if HWY_ARCH_X86
#define SD_HAS(FEATURE) (__builtin_cpu_supports(FEATURE) != 0)
  __builtin_cpu_init();
  const bool sse4 = SD_HAS("x86-64-v2") && SD_HAS("aes") && SD_HAS("pclmul");
  const bool avx2 = sse4 && SD_HAS("x86-64-v3");
  const bool avx512 = avx2 && SD_HAS("x86-64-v4");
  const bool vnni = avx512 && SD_HAS("avx512vnni") && SD_HAS("avx512vbmi") && SD_HAS("avx512vbmi2") &&
                    SD_HAS("avx512vpopcntdq") && SD_HAS("avx512bitalg") && SD_HAS("vpclmulqdq") && SD_HAS("vaes") &&
                    SD_HAS("gfni");
#undef SD_HAS
  return HWY_STATIC_TARGET | (sse4 ? HWY_SSE4 : 0) | (avx2 ? HWY_AVX2 : 0) | (avx512 ? HWY_AVX3 : 0) |
         (vnni ? HWY_AVX3_DL : 0);
#else
  return HWY_NEON_WITHOUT_AES;
#endif
}

// Only Highway's assertions call it, and only debug builds have those.
void hwy::Abort(const char* file, int line, const char* format, ...) {
  std::fprintf(stderr, "%s:%d: %s\n", file, line, format);
  std::abort();
}

extern "C" size_t utf8_range_ValidPrefix(const char* data, size_t length) {
  constexpr uint32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  size_t at = 0;
  while (at < length) {
    const auto lead = static_cast<uint8_t>(data[at]);
    const size_t bytes = lead < 0x80 ? 1 : lead < 0xc0 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf8 ? 4 : 0;
    if (bytes == 0 || bytes > length - at) break;
    uint32_t code = lead & (0x7fU >> bytes);
    for (size_t i = 1; i < bytes; ++i) {
      const auto next = static_cast<uint8_t>(data[at + i]);
      if ((next & 0xc0) != 0x80) return at;
      code = code << 6 | (next & 0x3f);
    }
    if (code < kSmallest[bytes] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) break;
    at += bytes;
  }
  return at;
}

extern "C" bool utf8_range_IsValid(const char* data, size_t length) {
  return utf8_range_ValidPrefix(data, length) == length;
}
