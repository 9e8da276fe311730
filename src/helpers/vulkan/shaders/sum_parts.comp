#version 450
// Adds up the parts of a product whose sum was cut, in a fixed order.
#include "epilogue.glsl"

INPUT(1, X)
INT(AFTER_EPILOGUE, PARTS);
INT(AFTER_EPILOGUE + 1, PART_STEP);

void main() {
  Place place;
  int row, column;
  if (!findQuad(place, row, column)) return;
  vec4 sum = vec4(0);
  for (int part = 0; part < PARTS; ++part) sum += loadQuadX(atX(place, row, column) + part * PART_STEP, COLUMNS - column);
  finish(place, row, column, sum);
}
