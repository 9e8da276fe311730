#include "array/error.h"

namespace sd {

Error Error::within(std::string_view place) const { return {kind_, formatText("{}: {}", place, what())}; }

}  // namespace sd
