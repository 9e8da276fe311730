#version 450
// Reductions, softmax and normalisation along the rows of X. LANES threads share a row and meet in shared memory, so
// nothing depends on the size of a subgroup.
#include "floats.glsl"

INPUT(1, X)
INPUT(2, Gain)
INPUT(3, Bias)

// In the order of Function in rows.cpp.
const int SUM = 0, MEAN = 1, MAXIMUM = 2, MINIMUM = 3, PRODUCT = 4, NORM1 = 5, NORM2 = 6, SQUARES = 7, SOFTMAX = 8,
          LOG_SOFTMAX = 9, LAYER_NORM = 10, RMS_NORM = 11;
INT(OWN, FUNCTION);
INT(OWN + 1, LENGTH);
INT(OWN + 2, LANES);
// Neighbouring threads take neighbouring rows, because those are neighbours in memory.
FLAG(OWN + 3, ACROSS_ROWS);
FLOAT(OWN + 4, EPSILON);

const int ROWS_AT_ONCE = THREADS / LANES;
const int LANE_STEP = ACROSS_ROWS ? ROWS_AT_ONCE : 1;
shared float partial[THREADS];
int lane, start;

#define EACH_QUAD for (int column = 4 * lane; column < LENGTH; column += 4 * LANES)
vec4 quadAt(int column) { return loadQuadX(start + column * X_COLUMN, LENGTH - column); }

vec4 combine(int how, vec4 a, vec4 b) {
  if (how == MAXIMUM) return larger(a, b);
  if (how == MINIMUM) return smaller(a, b);
  return how == PRODUCT ? a * b : a + b;
}

// Folds a function of each element less `shift`. Every lane gets the result.
float fold(int how, float shift) {
  vec4 neutral = vec4(how == MAXIMUM ? -INFINITY : how == MINIMUM ? INFINITY : how == PRODUCT ? 1.0 : 0.0);
  vec4 total = neutral;
  EACH_QUAD {
    vec4 x = quadAt(column) - shift;
    if (how == NORM1) x = abs(x);
    if (how == NORM2 || how == SQUARES) x *= x;
    if (how == SOFTMAX) x = mix(exp(x), x, isNan(x));
    if (LENGTH % 4 != 0) x = mix(neutral, x, lessThan(column + ivec4(0, 1, 2, 3), ivec4(LENGTH)));
    total = combine(how, total, x);
  }
  total = combine(how, total, total.zwxy);
  total = combine(how, total, total.yxwz);
  if (LANES == 1) return total.x;
  partial[thread()] = total.x;
  [[unroll]] for (int span = LANES / 2; span > 0; span /= 2) {
    barrier();
    if (lane < span) {
      total = combine(how, total, vec4(partial[thread() + span * LANE_STEP]));
      partial[thread()] = total.x;
    }
  }
  barrier();
  float result = partial[thread() - lane * LANE_STEP];
  barrier();
  return result;
}

void main() {
  if (workgroup() >= WORKGROUPS) return;
  lane = thread() / LANE_STEP % LANES;
  int rest = workgroup() * ROWS_AT_ONCE + (ACROSS_ROWS ? thread() % ROWS_AT_ONCE : thread() / LANES);
  // Spare threads repeat the last row, since all must reach the barriers.
  bool isSpare = rest >= MATRICES * ROWS;
  rest = min(rest, MATRICES * ROWS - 1);
  int row = take(rest, ROWS);
  Place place = placeOf(rest);
  start = atX(place, row, 0);

  if (FUNCTION < SOFTMAX) {
    vec4 result = vec4(fold(FUNCTION, 0.0));
    if (FUNCTION == MEAN) result /= float(LENGTH);
    if (FUNCTION == NORM2) result = mix(result, sqrt(result), isFinite(result));
    if (lane == 0 && !isSpare) storeQuad(atZ(place, row, 0), 1, result);
    return;
  }
  float shift = 0.0, rounding = 0.0, scale;
  if (FUNCTION < LAYER_NORM) {
    shift = fold(MAXIMUM, 0.0);
    scale = fold(SOFTMAX, shift);
  } else {
    if (FUNCTION == LAYER_NORM) {
      // Differences from a first estimate keep their digits under a large offset.
      shift = fold(SUM, 0.0) / float(LENGTH);
      rounding = fold(SUM, shift) / float(LENGTH);
    }
    float variance = fold(SQUARES, shift) / float(LENGTH) - rounding * rounding + EPSILON;
    scale = variance <= 0.0 ? 0.0 : inversesqrt(variance);
  }
  if (isSpare) return;
  EACH_QUAD {
    precise vec4 centred = quadAt(column) - shift;
    vec4 x = centred;
    int count = LENGTH - column;
    if (FUNCTION == SOFTMAX) x = exp(x) / scale;
    else if (FUNCTION == LOG_SOFTMAX) x -= mix(vec4(log(scale)), vec4(NAN), isNan(vec4(scale)));
    else x = (x - rounding) * scale;
    if (Gain_TYPE != ABSENT) x *= loadQuadGain(atGain(place, row, column), count);
    if (Bias_TYPE != ABSENT) x += loadQuadBias(atBias(place, row, column), count);
    storeQuad(atZ(place, row, column), count, x);
  }
}
