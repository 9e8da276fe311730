#version 450
// Each row comes from the slice of X that its index names.
#include "move.glsl"

OPERAND(2, Index)
VIEW(2, readonly, int, indices);
// A flag, and the two words of an index that is out of range.
VIEW(7, , int, fault);

INT(OWN, SLICES);
INT(OWN + 1, SLICE_STEP);

int sliceAt(int at) {
  int low = indices[Index_TYPE == I64 ? 2 * at : at];
  int high = Index_TYPE == I64 ? indices[2 * at + 1] : low >> 31;
  if (high == low >> 31 && low >= -SLICES && low < SLICES) return low < 0 ? low + SLICES : low;
  if (atomicExchange(fault[0], 1) == 0) {
    fault[2] = low;
    fault[3] = high;
  }
  return 0;
}

void main() {
  Place place;
  int row, column;
  if (!findQuad(place, row, column)) return;
  int from = atX(place, row, column) + SLICE_STEP * sliceAt(atIndex(place, row, 0));
  moveQuad(from, atZ(place, row, column), COLUMNS - column);
}
