// Each kind of finding for a reader who has no manual at hand. docs/findings.md says the same at more length.
#pragma once

#include <string_view>

#include "src/core/result/result.hpp"

namespace ulpgate::reports {

struct Advice {
  Kind kind;
  std::string_view title;
  std::string_view cause;
  std::string_view fix;
  std::string_view formulas;  ///< of the fix, if it has any
};

const Advice& advice_on(Kind kind);
/// That on its kind, or on the misuse of memory that the emulation of CUDA has found.
const Advice& advice_on(const Finding& finding);

}  // namespace ulpgate::reports
