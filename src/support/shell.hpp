// Runs a short-lived tool, such as a compiler.
#pragma once

#include <sys/wait.h>

#include <array>
#include <cstdio>
#include <string>

namespace ulpgate {

struct ShellResult {
  int status = 0;      ///< 127 if there is no such tool, and over 128 after a signal
  std::string output;  ///< with that of standard error
};

/// In the C locale, so that messages can be read. Each word that comes from a user must be a shell_word.
inline ShellResult run_in_shell(const std::string& command) {
  // NOLINTNEXTLINE(bugprone-command-processor): $CXX may be several words
  std::FILE* pipe = popen(("export LC_ALL=C; exec 2>&1 </dev/null; " + command).c_str(), "re");
  if (pipe == nullptr) return {127, "no shell can be started"};
  ShellResult result;
  std::array<char, 4096> buffer{};
  while (std::feof(pipe) == 0 && std::ferror(pipe) == 0)
    result.output.append(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), pipe));
  const int status = pclose(pipe);
  result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return result;
}

}  // namespace ulpgate
