// The two factors of a product Z = X W. X is a matrix, or an image [batch, group, depth, height, width, channel] with a
// row for each window, which runs over the taps and then the channels.
#include "epilogue.glsl"
#include "window.glsl"

INPUT(1, X)
INPUT(2, W)

const int MATRIX = 0, CONVOLUTION = 1, TRANSPOSED_CONVOLUTION = 2;
INT(AFTER_WINDOW, FORM);
INT(AFTER_WINDOW + 1, CHANNELS);
INT(AFTER_WINDOW + 2, DEPTH);
// The sum is cut into parts of PART_DEPTH terms, along the result's first axis.
INT(AFTER_WINDOW + 3, PARTS);
INT(AFTER_WINDOW + 4, PART_DEPTH);
#define AFTER_FACTORS (AFTER_WINDOW + 5)

struct Row {
  int start;
  ivec3 corner;
};

// Rows past the end repeat the last one, and are never stored.
Row findRow(int matrix, int row) {
  row = min(row, ROWS - 1);
  if (FORM == MATRIX) return Row(atX(placeOf(matrix), row, 0), ivec3(0));
  int group = take(matrix, MATRICES / PARTS);
  ivec3 cell = takeCell(row, OUTPUT_SIZE);
  return Row(origins[1] + row * X_STEP2 + group * X_STEP3,
             FORM == CONVOLUTION ? cell * STRIDE - PAD_BEFORE : cell + PAD_BEFORE);
}

// False for padding.
bool findTerm(Row row, int k, out int at) {
  int channel = take(k, CHANNELS);
  ivec3 reach = takeCell(k, KERNEL) * DILATION;
  ivec3 cell = row.corner + reach;
  bool exists = k == 0;
  if (FORM == TRANSPOSED_CONVOLUTION) {
    ivec3 spread = row.corner - reach;
    cell = abs(spread) / STRIDE;
    exists = exists && cell * STRIDE == spread;
  }
  at = row.start + cell.x * X_STEP4 + cell.y * X_STEP5 + cell.z * X_ROW + channel * X_COLUMN;
  return exists && isInside(cell);
}

// Terms k to k + 3.
vec4 loadLeft(Row row, int k) {
  vec4 quad = vec4(0);
  int at;
  if (FORM == MATRIX) {
    if (k < DEPTH) quad = loadQuadX(row.start + k * X_COLUMN, DEPTH - k);
  } else if (CHANNELS % 4 == 0) {
    if (findTerm(row, k, at)) quad = loadQuadX(at, 4);
  } else {
    [[unroll]] for (int i = 0; i < 4; ++i) {
      if (findTerm(row, k + i, at)) quad[i] = loadX(at);
    }
  }
  return quad;
}

vec4 loadRight(Place place, int k, int column) {
  return k < DEPTH && column < COLUMNS ? loadQuadW(atW(place, k, column), COLUMNS - column) : vec4(0);
}

int firstTermOf(int matrix) { return matrix / (MATRICES / PARTS) * PART_DEPTH; }
