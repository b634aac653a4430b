// The native worker's side of the protocol.
#pragma once

namespace ulpgate::runner {

/// Loads the plugin that the runner names, and answers its calls until it goes.
void serve_plugin(bool bundled);

}  // namespace ulpgate::runner
