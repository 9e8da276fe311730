#version 450
// Winograd's A' m A of the products X [cell of the patch, patch, channel], into the image Z.
#include "epilogue.glsl"
#include "window.glsl"
#include "winograd.glsl"

vec4 cells[SIDE * SIDE];

void transform(int first, int step) {
#define M(i) cells[first + i * step]
  vec4 sum = M(1) + M(2), difference = M(1) - M(2);
  if (TILE == 2) {
    M(0) += sum;
    M(1) = difference + M(3);
    return;
  }
  vec4 outerSum = M(3) + M(4), outerDifference = M(3) - M(4);
  M(0) += sum + outerSum;
  M(1) = difference + 2.0 * outerDifference;
  M(2) = sum + 4.0 * outerSum;
  M(3) = difference + 8.0 * outerDifference + M(5);
}

void main() {
  int tile, channel;
  Place image;
  ivec2 corner;
  if (!findTile(tile, channel, image, corner)) return;
  [[unroll]] for (int i = 0; i < SIDE * SIDE; ++i) {
    cells[i] = loadQuadX(atX(Place(0, 0, 0, 0, 0, i), tile, channel), COLUMNS - channel);
  }
  [[unroll]] for (int i = 0; i < SIDE; ++i) transform(i * SIDE, 1);
  [[unroll]] for (int i = 0; i < TILE; ++i) transform(i, SIDE);
  [[unroll]] for (int i = 0; i < TILE * TILE; ++i) {
    ivec2 cell = corner + ivec2(i / TILE, i % TILE);
    image.a5 = cell.x;
    if (all(lessThan(cell, OUTPUT_SIZE.yz))) finish(image, cell.y, channel, cells[i / TILE * SIDE + i % TILE]);
  }
}
