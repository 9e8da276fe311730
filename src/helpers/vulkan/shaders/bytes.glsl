// Writes the result as bytes, through wordsZ. Other threads write the rest of a word, and 8-bit storage is optional.
void storeBytes(int at, int count, uvec4 bytes) {
  if (Z_VECTOR) {
    wordsZ[at >> 2] = bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24;
    return;
  }
  [[unroll]] for (int i = 0; i < 4; ++i) {
    if (i < count) {
      int place = at + i * Z_COLUMN;
      atomicAnd(wordsZ[place >> 2], ~(255u << 8 * (place & 3)));
      atomicOr(wordsZ[place >> 2], bytes[i] << 8 * (place & 3));
    }
  }
}
