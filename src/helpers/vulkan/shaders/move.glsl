// Copies elements of any type, or converts between f32 and f16.
#include "floats.glsl"

VIEW(0, , uint, wordsZ);
#include "bytes.glsl"

INPUT(1, X)
VIEW(1, readonly, uint, wordsX);

void moveQuad(int from, int to, int count) {
  if (Z_TYPE <= DEMOTED) {
    storeQuad(to, count, loadQuadX(from, count));
    return;
  }
  uvec4 bytes = uvec4(0);
  [[unroll]] for (int i = 0; i < 4; ++i) {
    if (i < count) {
      int source = from + i * X_COLUMN, target = to + i * Z_COLUMN;
      if (Z_TYPE == I32) {
        wordsZ[target] = wordsX[source];
      } else if (Z_TYPE == I64) {
        wordsZ[2 * target] = wordsX[2 * source];
        wordsZ[2 * target + 1] = wordsX[2 * source + 1];
      } else {
        bytes[i] = bitfieldExtract(wordsX[source >> 2], 8 * (source & 3), 8);
      }
    }
  }
  if (Z_TYPE == U8 || Z_TYPE == I8) storeBytes(to, count, bytes);
}
