// The native worker's side of the protocol.
#pragma once

#include <string>

namespace ulpgate::runner {

/// Loads the plugin, and answers the runner's calls until it goes.
void serve_plugin(const std::string& library, bool bundled);

}  // namespace ulpgate::runner
