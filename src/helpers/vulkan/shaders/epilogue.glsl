// Stores activation(ALPHA sum + BETA addend + bias).
#include "floats.glsl"
#include "activations.glsl"

INPUT(3, Addend)
INPUT(4, Bias)
FLOAT(OWN, ALPHA);
FLOAT(OWN + 1, BETA);
INT(OWN + 2, ACTIVATION);
FLOAT(OWN + 3, ACTIVATION_ALPHA);
FLOAT(OWN + 4, ACTIVATION_BETA);
#define AFTER_EPILOGUE (OWN + 5)

void finish(Place place, int row, int column, vec4 sum) {
  int count = COLUMNS - column;
  sum *= ALPHA;
  if (Addend_TYPE != ABSENT) sum += BETA * loadQuadAddend(atAddend(place, row, column), count);
  if (Bias_TYPE != ABSENT) sum += loadQuadBias(atBias(place, row, column), count);
  storeQuad(atZ(place, row, column), count, activate(ACTIVATION, ACTIVATION_ALPHA, ACTIVATION_BETA, sum));
}
