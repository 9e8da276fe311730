#version 450
// Depthwise convolution and pooling of [batch, depth, height, width, channel]. A thread takes four channels of PIXELS
// neighbours in a row, so that it loads each weight once, and each cell that their windows share.
#include "epilogue.glsl"
#include "window.glsl"

INPUT(1, X)
INPUT(2, W)

const int DEPTHWISE = 0, MAXIMUM = 1, AVERAGE = 2;
INT(AFTER_WINDOW, KIND);
INT(AFTER_WINDOW + 1, PIXELS);
// The numbers are those of PoolDivisor.
const int INPUT_CELLS = 0, WHOLE_KERNEL = 1;
INT(AFTER_WINDOW + 2, DIVISOR);

const int SPAN = (PIXELS - 1) * STRIDE_W + (KERNEL_W - 1) * DILATION_W + 1;
const int KEPT = PIXELS > 1 ? SPAN : 1;

vec4 neutral() { return vec4(KIND == MAXIMUM ? -INFINITY : 0.0); }

vec4 loadCell(Place line, int w, int channel) {
  return uint(w) < uint(INPUT_SIZE_W) ? loadQuadX(atX(line, w, channel), COLUMNS - channel) : neutral();
}

vec4 fold(vec4 total, vec4 x, vec4 weight) { return KIND == MAXIMUM ? larger(total, x) : fma(x, weight, total); }

ivec3 tapsBefore(ivec3 limit, ivec3 corner) { return min(KERNEL, (max(limit - corner, 0) + DILATION - 1) / DILATION); }

float divisorAt(ivec3 corner) {
  ivec3 taps = KERNEL;
  if (DIVISOR == INPUT_CELLS) taps = tapsBefore(INPUT_SIZE, corner) - tapsBefore(ivec3(0), corner);
  else if (DIVISOR != WHOLE_KERNEL) taps = tapsBefore(INPUT_SIZE + PAD_AFTER, corner) - tapsBefore(-PAD_BEFORE, corner);
  vec3 sides = vec3(max(taps, 1));
  return sides.x * sides.y * sides.z;
}

void main() {
  int rest = workgroup() * THREADS + thread();
  int channel = 4 * take(rest, QUADS);
  int first = PIXELS * take(rest, (ROWS + PIXELS - 1) / PIXELS);
  if (rest >= MATRICES) return;
  Place place = placeOf(rest);
  ivec3 corner = ivec3(place.a4, place.a5, first) * STRIDE - PAD_BEFORE;

  vec4 totals[PIXELS];
  [[unroll]] for (int p = 0; p < PIXELS; ++p) totals[p] = neutral();
  for (int tap = 0; tap < KERNEL_D * KERNEL_H; ++tap) {
    Place line = place;
    line.a4 = corner.x + tap / KERNEL_H * DILATION_D;
    line.a5 = corner.y + tap % KERNEL_H * DILATION_H;
    if (!isInside(ivec3(line.a4, line.a5, 0))) continue;
#define WEIGHT(w) KIND == DEPTHWISE ? loadQuadW(atW(place, tap * KERNEL_W + w, channel), COLUMNS - channel) : vec4(1)
    if (PIXELS == 1) {
      for (int w = 0; w < KERNEL_W; ++w) {
        totals[0] = fold(totals[0], loadCell(line, corner.z + w * DILATION_W, channel), WEIGHT(w));
      }
      continue;
    }
    vec4 cells[KEPT];
    [[unroll]] for (int w = 0; w < KEPT; ++w) cells[w] = loadCell(line, corner.z + w, channel);
    [[unroll]] for (int w = 0; w < KERNEL_W; ++w) {
      vec4 weight = WEIGHT(w);
      [[unroll]] for (int p = 0; p < PIXELS; ++p) totals[p] = fold(totals[p], cells[p * STRIDE_W + w * DILATION_W], weight);
    }
  }
  [[unroll]] for (int p = 0; p < PIXELS; ++p) {
    if (KIND == AVERAGE) totals[p] /= divisorAt(corner + ivec3(0, 0, p * STRIDE_W));
    if (first + p < ROWS) finish(place, first + p, channel, totals[p]);
  }
}
