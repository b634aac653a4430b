// A worker process, and the conversation with it.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <string>
#include <vector>

#include "src/support/descriptor.hpp"

namespace ulpgate::runner {

struct Answer {
  enum Kind : std::uint8_t {
    answered,
    died,    ///< by an exit, or a signal that faulty code brings on itself
    killed,  ///< by any other signal
    hung,
  } kind;
  std::string text;    ///< the line, or what became of the process
  double silence = 0;  ///< the longest before an answer, in seconds of its own
  /// The line in which a process that ended said that it lacked memory or threads, or empty.
  std::string lack_of_room;
};

/// How a hang is described.
std::string no_answer_within(double seconds);

class Process {
 public:
  /// Starts `command` with the socket and `memory` on the protocol's descriptors. Throws std::system_error.
  Process(const std::vector<std::string>& command, int memory, const std::atomic<bool>* show_output);
  /// Talks to a process that is already there. It is not ours to kill, so it is waited for as long as it takes.
  explicit Process(Descriptor socket) : socket_(std::move(socket)) {}
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { end(); }

  /// Waits for `seconds` of the process's own time. After any answer but `answered`, the process is gone.
  Answer ask(const std::string& line, double seconds);

 private:
  /// Kills the process and all that it started. Returns its wait status.
  int end();
  [[nodiscard]] bool has_exited() const;
  void read_output();
  Answer describe_exit();

  pid_t pid_ = 0;
  Descriptor socket_;
  Descriptor output_;
  Descriptor lifeline_;
  const std::atomic<bool>* show_output_ = nullptr;
  std::string received_;
  std::string last_output_;
};

}  // namespace ulpgate::runner
