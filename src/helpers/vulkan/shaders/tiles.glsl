// Brings TILE_ROWS x TILE_DEPTH of X and TILE_DEPTH x TILE_QUADS quads of W through registers, so that the next tile
// travels while this one is multiplied.
const int DEPTH_QUADS = TILE_DEPTH / 4;
const int LEFT_QUADS = TILE_ROWS * DEPTH_QUADS, RIGHT_QUADS = TILE_DEPTH * TILE_QUADS;
const int LEFT_SHARE = (LEFT_QUADS + THREADS - 1) / THREADS, RIGHT_SHARE = (RIGHT_QUADS + THREADS - 1) / THREADS;

int matrix, firstRow, firstColumn;
Place place;
Row rows[LEFT_SHARE];
vec4 nextLeft[LEFT_SHARE], nextRight[RIGHT_SHARE];

// Neighbouring workgroups share their rows of X.
void findTile() {
  matrix = workgroup();
  firstColumn = 4 * TILE_QUADS * take(matrix, (QUADS + TILE_QUADS - 1) / TILE_QUADS);
  firstRow = TILE_ROWS * take(matrix, (ROWS + TILE_ROWS - 1) / TILE_ROWS);
  place = placeOf(matrix);
  [[unroll]] for (int i = 0; i < LEFT_SHARE; ++i) {
    rows[i] = findRow(matrix, firstRow + (thread() + i * THREADS) / DEPTH_QUADS);
  }
}

void fetch(int k) {
  [[unroll]] for (int i = 0; i < LEFT_SHARE; ++i) nextLeft[i] = loadLeft(rows[i], k + 4 * (thread() % DEPTH_QUADS));
  [[unroll]] for (int i = 0; i < RIGHT_SHARE; ++i) {
    int quad = thread() + i * THREADS;
    nextRight[i] = loadRight(place, k + quad / TILE_QUADS, firstColumn + 4 * (quad % TILE_QUADS));
  }
}

// The shared arrays `left` and `right` have rows of LEFT_PITCH and RIGHT_PITCH quads.
void share() {
  [[unroll]] for (int i = 0; i < LEFT_SHARE; ++i) {
    int quad = thread() + i * THREADS;
    if (LEFT_QUADS % THREADS == 0 || quad < LEFT_QUADS) {
      left[quad / DEPTH_QUADS * LEFT_PITCH + quad % DEPTH_QUADS] = SHARED_QUAD(nextLeft[i]);
    }
  }
  [[unroll]] for (int i = 0; i < RIGHT_SHARE; ++i) {
    int quad = thread() + i * THREADS;
    if (RIGHT_QUADS % THREADS == 0 || quad < RIGHT_QUADS) {
      right[quad / TILE_QUADS * RIGHT_PITCH + quad % TILE_QUADS] = SHARED_QUAD(nextRight[i]);
    }
  }
}
