#version 450
// Winograd's B' d B of each patch of the image X [batch, height, width, channel], as Z [cell of the patch, patch, channel].
#include "epilogue.glsl"
#include "window.glsl"
#include "winograd.glsl"

vec4 cells[SIDE * SIDE];

void transform(int first, int step) {
#define D(i) cells[first + i * step]
  vec4 d0 = D(0), d1 = D(1), d2 = D(2), d3 = D(3);
  if (TILE == 2) {
    D(0) = d0 - d2;
    D(1) = d1 + d2;
    D(2) = d2 - d1;
    D(3) = d3 - d1;
    return;
  }
  vec4 d4 = D(4), d5 = D(5);
  D(0) = 4.0 * d0 - 5.0 * d2 + d4;
  D(1) = d3 + d4 - 4.0 * (d1 + d2);
  D(2) = d4 - d3 + 4.0 * (d1 - d2);
  D(3) = d4 - d2 + 2.0 * (d3 - d1);
  D(4) = d4 - d2 - 2.0 * (d3 - d1);
  D(5) = 4.0 * d1 - 5.0 * d3 + d5;
}

void main() {
  int tile, channel;
  Place image;
  ivec2 corner;
  if (!findTile(tile, channel, image, corner)) return;
  corner -= PAD_BEFORE.yz;
  [[unroll]] for (int i = 0; i < SIDE * SIDE; ++i) {
    ivec2 cell = corner + ivec2(i / SIDE, i % SIDE);
    image.a5 = cell.x;
    cells[i] = isInside(ivec3(0, cell)) ? loadQuadX(atX(image, cell.y, channel), COLUMNS - channel) : vec4(0);
  }
  [[unroll]] for (int i = 0; i < SIDE; ++i) transform(i * SIDE, 1);
  [[unroll]] for (int i = 0; i < SIDE; ++i) transform(i, SIDE);
  [[unroll]] for (int i = 0; i < SIDE * SIDE; ++i) storeQuad(atZ(placeOf(i), tile, channel), COLUMNS - channel, cells[i]);
}
