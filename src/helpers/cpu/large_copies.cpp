#include "array/row_copy.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/simd/elementwise_routines.h"

namespace sd {

// On one thread, since the caller's options are not known here.
bool assignWithVectors(const NDArray& target, const NDArray& source) {
  if (!isArithmetic(source.dataType()) || !isArithmetic(target.dataType())) return false;
  if (!source.isAligned() || !target.isAligned()) return false;
  if (source.dataType() == target.dataType()) {
    cpu::copyLoop(source.desc(), target.desc(), bestIsa(), 1).run({target.buffer(), source.buffer()});
    return true;
  }
  cpu::BlockLoop loop(std::array{&target.desc(), &source.desc()});
  cpu::BlockRoutine* routine = cpu::castRoutine(bestIsa(), source.dataType(), target.dataType());
  const cpu::BlockSteps& steps = loop.layout().columnSteps;
  if (routine == nullptr || steps[0] != sizeOf(target.dataType()) || steps[1] != sizeOf(source.dataType()))
    return false;
  loop.schedule(routine, 1);
  loop.run({target.buffer(), source.buffer()});
  return true;
}

}  // namespace sd
