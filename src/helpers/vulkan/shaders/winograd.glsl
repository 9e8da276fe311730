// A thread takes four channels of one patch, which gives TILE x TILE results.
INPUT(1, X)
INT(AFTER_WINDOW, TILE);
INT(AFTER_WINDOW + 1, TILES);
const int SIDE = TILE + 2;

bool findTile(out int tile, out int channel, out Place image, out ivec2 corner) {
  int rest = workgroup() * THREADS + thread();
  channel = 4 * take(rest, QUADS);
  tile = rest;
  corner = TILE * takeCell(rest, (OUTPUT_SIZE + TILE - 1) / TILE).yz;
  image = Place(0, 0, 0, rest, 0, 0);
  return tile < TILES;
}
