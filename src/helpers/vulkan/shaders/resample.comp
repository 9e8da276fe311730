#version 450
// Each row of the result is a weighted sum of TAPS rows of X, which the tables list as [tap, row].
#include "floats.glsl"

INPUT(1, X)
VIEW(2, readonly, int, cells);
VIEW(3, readonly, float, weights);
INT(OWN, TAPS);

void main() {
  Place place;
  int row, column;
  if (!findQuad(place, row, column)) return;
  vec4 sum = vec4(0);
  for (int i = row; i < TAPS * ROWS; i += ROWS) {
    sum += weights[origins[3] + i] * loadQuadX(atX(place, cells[origins[2] + i], column), COLUMNS - column);
  }
  storeQuad(atZ(place, row, column), COLUMNS - column, sum);
}
