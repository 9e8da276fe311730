#version 450
// softmax(masked scores) V without the score matrix. A workgroup keeps some queries, and takes the keys through shared
// memory a tile at a time, rescaling its sums whenever the largest score rises. K is seen as [key, depth].
#include "floats.glsl"

INPUT(1, Q)
INPUT(2, K)
INPUT(3, V)
INPUT(4, Mask)
NUMBER_INPUT(5, Condition)
INPUT(6, Fill)
INPUT(7, LateMask)

INT(OWN, DEPTH);
INT(OWN + 1, KEYS);
FLOAT(OWN + 2, SCALE);
FLAG(OWN + 3, FILLS_WHERE);
FLAG(OWN + 4, ZEROES_NAN_ROWS);

// A query's LANES threads each score four keys, and then each sum a share of its columns.
const int LANES = 8, TILE_KEYS = 4 * LANES, TILE_QUERIES = THREADS / LANES;
const int DEPTH_QUADS = (DEPTH + 3) / 4, OWN_QUADS = (QUADS + LANES - 1) / LANES;
const int PITCH = (DEPTH_QUADS > QUADS ? DEPTH_QUADS : QUADS) | 1;

shared vec4 queries[TILE_QUERIES * PITCH];
// Keys, and then values.
shared vec4 tile[TILE_KEYS * PITCH];
shared float peaks[THREADS];
shared vec4 weights[THREADS];

#define SHARE(target, X, first, rows, limit, columns, quads) \
  for (int i = thread(); i < rows * quads; i += THREADS) { \
    int row = i / quads, quad = i % quads; \
    target[row * PITCH + quad] = \
        first + row < limit ? loadQuad##X(at##X(place, first + row, 4 * quad), columns - 4 * quad) : vec4(0); \
  }

float masked(float product, Place place, int query, int key) {
  if (key >= KEYS) return -INFINITY;
  float score = SCALE * product;
  if (Mask_TYPE != ABSENT) score += loadMask(atMask(place, query, key));
  if (Condition_TYPE != ABSENT && (loadCondition(atCondition(place, query, key)) != 0.0) == FILLS_WHERE) {
    score = loadFill(atFill(place, query, key));
  }
  return LateMask_TYPE != ABSENT ? score + loadLateMask(atLateMask(place, query, key)) : score;
}

void main() {
  if (workgroup() >= WORKGROUPS) return;
  int matrix = workgroup();
  int firstQuery = TILE_QUERIES * take(matrix, (ROWS + TILE_QUERIES - 1) / TILE_QUERIES);
  Place place = placeOf(matrix);
  int lane = thread() % LANES, own = thread() / LANES, query = min(firstQuery + own, ROWS - 1);
  SHARE(queries, Q, firstQuery, TILE_QUERIES, ROWS, DEPTH, DEPTH_QUADS)

  // The lowest finite value, so that a tile of masked keys gives weights of 0 rather than NaN.
  float peak = -3.40282347e38, total = 0.0;
  vec4 sums[OWN_QUADS];
  [[unroll]] for (int q = 0; q < OWN_QUADS; ++q) sums[q] = vec4(0);
  for (int firstKey = 0; firstKey < KEYS; firstKey += TILE_KEYS) {
    SHARE(tile, K, firstKey, TILE_KEYS, KEYS, DEPTH, DEPTH_QUADS)
    barrier();
    vec4 scores = vec4(0);
    for (int d = 0; d < DEPTH_QUADS; ++d) {
      vec4 terms = queries[own * PITCH + d];
      [[unroll]] for (int i = 0; i < 4; ++i) scores[i] += dot(terms, tile[(lane + i * LANES) * PITCH + d]);
    }
    [[unroll]] for (int i = 0; i < 4; ++i) scores[i] = masked(scores[i], place, query, firstKey + lane + i * LANES);
    peaks[thread()] = max(max(scores.x, scores.y), max(scores.z, scores.w));
    barrier();

    float former = peak;
    [[unroll]] for (int l = 0; l < LANES; ++l) peak = max(peak, peaks[own * LANES + l]);
    precise vec4 gaps = scores - peak;
    weights[thread()] = mix(exp(gaps), gaps, isNan(gaps));
    SHARE(tile, V, firstKey, TILE_KEYS, KEYS, COLUMNS, QUADS)
    barrier();

    float decay = exp(former - peak);
    total *= decay;
    [[unroll]] for (int q = 0; q < OWN_QUADS; ++q) sums[q] *= decay;
    for (int l = 0; l < LANES; ++l) {
      vec4 weight = weights[own * LANES + l];
      total += weight.x + weight.y + weight.z + weight.w;
      [[unroll]] for (int q = 0; q < OWN_QUADS; ++q) {
        int quad = min(lane + q * LANES, QUADS - 1);
        [[unroll]] for (int i = 0; i < 4; ++i) sums[q] += weight[i] * tile[(l + i * LANES) * PITCH + quad];
      }
    }
    barrier();
  }

  bool isUndefined = total == 0.0 || isNan(vec4(total)).x;
  [[unroll]] for (int q = 0; q < OWN_QUADS; ++q) {
    int column = 4 * (lane + q * LANES);
    vec4 result = isUndefined ? vec4(ZEROES_NAN_ROWS ? 0.0 : NAN) : sums[q] / total;
    if (firstQuery + own < ROWS && column < COLUMNS) storeQuad(atZ(place, query, column), COLUMNS - column, result);
  }
}
