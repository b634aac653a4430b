#include "reports/reproducer/reproducer.hpp"

#include "reports/reproducer/languages.hpp"

namespace ulpgate::reports {

Reproducer reproducer_for(const Result& result, const Finding& finding) {
  const Signature signature = result.signature.value_or(Signature()).for_call(finding.witness);
  if (!result.signature || signature.op != finding.witness.op || signature.format != finding.witness.format) return {};
  // No program can show an emulated run without ulpgate, and CUDA source is no library to load.
  if (result.is_emulated() || result.implementation.ends_with(".cu")) return {};
  const reproducer::Case found(result, signature, finding);
  if (!found.can_be_shown()) return {};
  if (result.framework.empty()) return {"C", ".c", reproducer::c_program(found)};
  return {"Python", ".py", reproducer::python_program(found)};
}

}  // namespace ulpgate::reports
