// A witness must show its fault in a new process. One that hangs on an earlier call gets that call.
#pragma once

#include <span>

#include "properties/diagnose/examiner.hpp"

namespace ulpgate::properties {

/// Whether a new process is asked to show it again. A race may pass there by chance.
bool must_come_back(const Finding& finding);

void note_pass_in_new_process(Finding& finding);

/// A finding, and the call that it was shrunk from.
struct Sighting {
  Finding* finding;
  const Evidence* first_seen;
};

/// Does nothing for a kernel that cannot be restarted. It may change a finding's kind.
void confirm_in_new_process(const Examiner& examiner, std::span<const Sighting> sightings, std::uint64_t& mpfr_logits);

}  // namespace ulpgate::properties
