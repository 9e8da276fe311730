#version 450
// A product with few rows, which only streams W. A workgroup takes ACROSS quads of one row and shares out the terms.
#include "factors.glsl"

INT(AFTER_FACTORS, ACROSS);
const int SLICES = THREADS / ACROSS;
shared vec4 sums[THREADS];

void main() {
  if (workgroup() >= WORKGROUPS) return;
  int matrix = workgroup();
  int row = take(matrix, ROWS);
  int column = 4 * (ACROSS * take(matrix, (QUADS + ACROSS - 1) / ACROSS) + thread() % ACROSS);
  Place place = placeOf(matrix);
  Row source = findRow(matrix, row);
  vec4 sum = vec4(0);
  for (int k = 4 * (thread() / ACROSS); k < DEPTH; k += 4 * SLICES) {
    vec4 terms = loadLeft(source, k);
    [[unroll]] for (int i = 0; i < 4; ++i) sum += terms[i] * loadRight(place, k + i, column);
  }
  sums[thread()] = sum;
  [[unroll]] for (int span = THREADS / 2; span >= ACROSS; span /= 2) {
    barrier();
    if (thread() < span) sums[thread()] = sum += sums[thread() + span];
  }
  if (thread() < ACROSS && column < COLUMNS) finish(place, row, column, sum);
}
