#version 450
// A tile of a product per workgroup, and OWN_ROWS x OWN_QUADS quads of that per thread.
#include "factors.glsl"

INT(AFTER_FACTORS, TILE_ROWS);
INT(AFTER_FACTORS + 1, TILE_QUADS);
INT(AFTER_FACTORS + 2, OWN_ROWS);
INT(AFTER_FACTORS + 3, OWN_QUADS);
const int TILE_DEPTH = 16;
const int ACROSS = TILE_QUADS / OWN_QUADS, DOWN = TILE_ROWS / OWN_ROWS;

// An odd pitch puts neighbouring rows in different banks.
const int LEFT_PITCH = TILE_DEPTH / 4 + 1, RIGHT_PITCH = TILE_QUADS;
shared vec4 left[TILE_ROWS * LEFT_PITCH];
shared vec4 right[TILE_DEPTH * RIGHT_PITCH];
#define SHARED_QUAD vec4
#include "tiles.glsl"

void main() {
  if (workgroup() >= WORKGROUPS) return;
  findTile();
  int x = thread() % ACROSS, y = thread() / ACROSS;
  vec4 sums[OWN_ROWS * OWN_QUADS];
  [[unroll]] for (int i = 0; i < OWN_ROWS * OWN_QUADS; ++i) sums[i] = vec4(0);

  int first = firstTermOf(matrix);
  fetch(first);
  [[dont_unroll]] for (int done = TILE_DEPTH; done <= PART_DEPTH; done += TILE_DEPTH) {
    share();
    barrier();
    if (done < PART_DEPTH) fetch(first + done);
    [[unroll]] for (int k = 0; k < DEPTH_QUADS; ++k) {
      mat4 w[OWN_QUADS];
      [[unroll]] for (int q = 0; q < OWN_QUADS; ++q) {
        [[unroll]] for (int i = 0; i < 4; ++i) w[q][i] = right[(4 * k + i) * RIGHT_PITCH + x + q * ACROSS];
      }
      [[unroll]] for (int r = 0; r < OWN_ROWS; ++r) {
        vec4 terms = left[(y + r * DOWN) * LEFT_PITCH + k];
        [[unroll]] for (int q = 0; q < OWN_QUADS; ++q) {
          [[unroll]] for (int i = 0; i < 4; ++i) {
            sums[r * OWN_QUADS + q] = fma(vec4(terms[i]), w[q][i], sums[r * OWN_QUADS + q]);
          }
        }
      }
    }
    barrier();
  }

  [[unroll]] for (int i = 0; i < OWN_ROWS * OWN_QUADS; ++i) {
    int row = firstRow + y + i / OWN_QUADS * DOWN, column = firstColumn + 4 * (x + i % OWN_QUADS * ACROSS);
    if (row < ROWS && column < COLUMNS) finish(place, row, column, sums[i]);
  }
}
