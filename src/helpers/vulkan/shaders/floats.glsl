// Operands that are read and written as floats. `count` is the number of columns that are left from `at` on; a quad's
// lanes past that read as 0 and are not written.
#include "operands.glsl"

#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)

// By the bits, since a driver may assume that floats are finite.
uvec4 magnitude(vec4 x) { return floatBitsToUint(x) & 0x7fffffffu; }
bvec4 isNan(vec4 x) { return greaterThan(magnitude(x), uvec4(0x7f800000u)); }
bvec4 isFinite(vec4 x) { return lessThan(magnitude(x), uvec4(0x7f800000u)); }
vec4 larger(vec4 x, vec4 y) { return mix(mix(max(x, y), y, isNan(y)), x, isNan(x)); }
vec4 smaller(vec4 x, vec4 y) { return mix(mix(min(x, y), y, isNan(y)), x, isNan(x)); }

// A value that the graph holds as f32 stays finite in f16, or a mask of -1e38 times 0 would be NaN.
vec4 saturate(vec4 x) { return mix(x, clamp(x, -65504.0, 65504.0), isFinite(x)); }

#if HALVES
#define HALF_VIEWS(slot, access, X) VIEW(slot, access, float16_t, halves##X); VIEW(slot, access, f16vec4, halfQuads##X);
#define IF_HALF(X, statement) if (X##_TYPE == F16 || X##_TYPE == DEMOTED) { statement; }
#else
#define HALF_VIEWS(slot, access, X)
#define IF_HALF(X, statement)
#endif

#define FLOAT_VIEWS(slot, access, X) \
  OPERAND(slot, X) \
  VIEW(slot, access, float, floats##X); \
  VIEW(slot, access, vec4, quads##X); \
  HALF_VIEWS(slot, access, X)

#define QUAD_LOADER(X) \
  vec4 loadQuad##X(int at, int count) { \
    if (X##_VECTOR) { \
      IF_HALF(X, return vec4(halfQuads##X[at >> 2])) \
      if (X##_TYPE == F32) return quads##X[at >> 2]; \
    } \
    vec4 quad = vec4(load##X(at), 0, 0, 0); \
    if (X##_COLUMN == 0) return mix(vec4(0), quad.xxxx, lessThan(ivec4(0, 1, 2, 3), ivec4(count))); \
    [[unroll]] for (int i = 1; i < 4; ++i) { \
      if (i < count) quad[i] = load##X(at + i * X##_COLUMN); \
    } \
    return quad; \
  }

#define INPUT(slot, X) \
  FLOAT_VIEWS(slot, readonly, X) \
  float load##X(int at) { \
    IF_HALF(X, return float(halves##X[at])) \
    return floats##X[at]; \
  } \
  QUAD_LOADER(X)

// Takes bools and integers too.
#define NUMBER_INPUT(slot, X) \
  FLOAT_VIEWS(slot, readonly, X) \
  VIEW(slot, readonly, int, words##X); \
  float load##X(int at) { \
    IF_HALF(X, return float(halves##X[at])) \
    if (X##_TYPE == F32) return floats##X[at]; \
    if (X##_TYPE == I32) return float(words##X[at]); \
    if (X##_TYPE == I64) return wideToFloat(words##X[2 * at], words##X[2 * at + 1]); \
    int signedByte = bitfieldExtract(words##X[at >> 2], 8 * (at & 3), 8); \
    return float(X##_TYPE == I8 ? signedByte : signedByte & 255); \
  } \
  QUAD_LOADER(X)

float wideToFloat(int low, int high) {
  return high == low >> 31 ? float(low) : float(high) * 4294967296.0 + float(uint(low));
}

FLOAT_VIEWS(0, writeonly, Z)

void storeQuad(int at, int count, vec4 quad) {
  if (Z_TYPE == DEMOTED) quad = saturate(quad);
  if (Z_VECTOR) {
    IF_HALF(Z, halfQuadsZ[at >> 2] = f16vec4(quad))
    if (Z_TYPE == F32) quadsZ[at >> 2] = quad;
    return;
  }
  [[unroll]] for (int i = 0; i < 4; ++i) {
    if (i < count) {
      IF_HALF(Z, halvesZ[at + i * Z_COLUMN] = float16_t(quad[i]))
      if (Z_TYPE == F32) floatsZ[at + i * Z_COLUMN] = quad[i];
    }
  }
}
