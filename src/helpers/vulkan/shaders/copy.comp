#version 450
#include "move.glsl"

void main() {
  Place place;
  int row, column;
  if (!findQuad(place, row, column)) return;
  moveQuad(atX(place, row, column), atZ(place, row, column), COLUMNS - column);
}
