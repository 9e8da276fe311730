#version 450
// A 64 x 64 tile of a product on the matrix units: each of four subgroups sums a quarter, in f32.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "factors.glsl"

// The device's matrix shape.
INT(AFTER_FACTORS, M);
INT(AFTER_FACTORS + 1, N);
INT(AFTER_FACTORS + 2, K);
const int TILE_ROWS = 64, TILE_QUADS = 16, TILE_DEPTH = 32, QUARTER = 32;
const int DOWN = QUARTER / M, ACROSS = QUARTER / N;

// Rows start on 16 bytes, as the loads require, and in different banks.
const int LEFT_PITCH = TILE_DEPTH / 4 + 2, RIGHT_PITCH = TILE_QUADS + 2;
shared f16vec4 left[TILE_ROWS * LEFT_PITCH];
shared f16vec4 right[TILE_DEPTH * RIGHT_PITCH];
shared vec4 results[TILE_ROWS * TILE_QUADS];
#define SHARED_QUAD f16vec4
#include "tiles.glsl"

#define SUMS coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
const int BY_ROWS = gl_CooperativeMatrixLayoutRowMajor;

void main() {
  if (workgroup() >= WORKGROUPS) return;
  findTile();
  int top = int(gl_SubgroupID) / 2 * QUARTER, side = int(gl_SubgroupID) % 2 * QUARTER;
  SUMS sums[DOWN * ACROSS];
  [[unroll]] for (int i = 0; i < DOWN * ACROSS; ++i) sums[i] = SUMS(0.0);

  int first = firstTermOf(matrix);
  fetch(first);
  [[dont_unroll]] for (int done = TILE_DEPTH; done <= PART_DEPTH; done += TILE_DEPTH) {
    share();
    barrier();
    if (done < PART_DEPTH) fetch(first + done);
    for (int k = 0; k < TILE_DEPTH; k += K) {
      coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> w[ACROSS];
      [[unroll]] for (int c = 0; c < ACROSS; ++c) {
        coopMatLoad(w[c], right, k * RIGHT_PITCH + (side + c * N) / 4, RIGHT_PITCH, BY_ROWS);
      }
      [[unroll]] for (int r = 0; r < DOWN; ++r) {
        coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> x;
        coopMatLoad(x, left, (top + r * M) * LEFT_PITCH + k / 4, LEFT_PITCH, BY_ROWS);
        [[unroll]] for (int c = 0; c < ACROSS; ++c) sums[r * ACROSS + c] = coopMatMulAdd(x, w[c], sums[r * ACROSS + c]);
      }
    }
    barrier();
  }

  [[unroll]] for (int i = 0; i < DOWN * ACROSS; ++i) {
    coopMatStore(sums[i], results, (top + i / ACROSS * M) * TILE_QUADS + (side + i % ACROSS * N) / 4, TILE_QUADS, BY_ROWS);
  }
  barrier();
  for (int i = thread(); i < TILE_ROWS * TILE_QUADS; i += THREADS) {
    int row = firstRow + i / TILE_QUADS, column = firstColumn + 4 * (i % TILE_QUADS);
    if (row < ROWS && column < COLUMNS) finish(place, row, column, results[i]);
  }
}
