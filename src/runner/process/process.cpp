#include "src/runner/process/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <fstream>

#include "src/runner/process/no_room.hpp"
#include "src/runner/process/protocol.hpp"
#include "src/runner/process/stopwatch.hpp"

namespace ulpgate::runner {
namespace {

constexpr int kLifelineDescriptor = 5;
constexpr int kTickMilliseconds = 50;
constexpr std::size_t kQuotedOutput = 1500;
/// More is kept, since a stack trace or a dump may follow the cause.
constexpr std::size_t kKeptOutput = 65536;

/// Above the numbers that the child's descriptors get, so that placing one cannot close another.
Descriptor out_of_the_way(int number) { return Descriptor(checked(fcntl(number, F_DUPFD_CLOEXEC, 10), "fcntl")); }

std::array<Descriptor, 2> connected(bool sockets) {
  std::array<int, 2> ends{};
  checked(sockets ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) : pipe2(ends.data(), O_CLOEXEC),
          "connecting to a worker");
  const std::array first{Descriptor(ends[0]), Descriptor(ends[1])};
  return {out_of_the_way(first[0].get()), out_of_the_way(first[1].get())};
}

pid_t spawn(const std::vector<std::string>& command, std::initializer_list<std::pair<int, int>> descriptors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (const auto& [ours, theirs] : descriptors) posix_spawn_file_actions_adddup2(&actions, ours, theirs);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  std::vector<std::string> words = command;
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + command[0]);
  return pid;
}

bool comes_from_outside(int signal) {
  constexpr std::array kOwn{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
  return signal > 0 && signal <= SIGRTMAX && std::ranges::count(kOwn, signal) == 0;
}

std::string cause_of_death(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const int signal = WTERMSIG(status);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): a standard signal's text is constant, and sigdescr_np needs glibc 2.32
  return fmt::format("killed by signal {} ({})", signal, signal <= SIGSYS ? strsignal(signal) : "Real-time signal");
}

}  // namespace

std::string no_answer_within(double seconds) { return fmt::format("no answer within {:g} s", seconds); }

Process::Process(const std::vector<std::string>& command, int memory, const std::atomic<bool>* show_output)
    : show_output_(show_output) {
  auto sockets = connected(true);
  auto output = connected(false);
  auto lifeline = connected(false);
  const Descriptor shared = out_of_the_way(memory);
  pid_ = spawn(command, {{output[1].get(), STDOUT_FILENO},
                         {output[1].get(), STDERR_FILENO},
                         {sockets[1].get(), kSocketDescriptor},
                         {shared.get(), kMemoryDescriptor},
                         {lifeline[0].get(), kLifelineDescriptor}});
  // When our end of this pipe closes, even because we were killed, Linux kills the worker's whole group.
  fcntl(lifeline[0].get(), F_SETOWN, -pid_);
  fcntl(lifeline[0].get(), F_SETSIG, SIGKILL);
  fcntl(lifeline[0].get(), F_SETFL, O_ASYNC);
  fcntl(output[0].get(), F_SETFL, O_NONBLOCK);
  // If memory runs out, Linux is to take a worker, which can be replaced.
  std::ofstream(fmt::format("/proc/{}/oom_score_adj", pid_)) << 1000;
  socket_ = std::move(sockets[0]);
  output_ = std::move(output[0]);
  lifeline_ = std::move(lifeline[1]);
}

int Process::end() {
  int status = 0;
  if (pid_ == 0) return status;
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  waitpid(std::exchange(pid_, 0), &status, 0);
  return status;
}

bool Process::has_exited() const {
  siginfo_t info{};
  return pid_ != 0 && waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         info.si_pid != 0;
}

void Process::read_output() {
  std::array<char, 65536> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const ssize_t size = read(output_.get(), buffer.data(), buffer.size());
  if (size == 0) output_ = Descriptor();
  if (size <= 0) return;
  if (show_output_ != nullptr && *show_output_) std::fwrite(buffer.data(), 1, static_cast<std::size_t>(size), stderr);
  last_output_.append(buffer.data(), static_cast<std::size_t>(size));
  last_output_.erase(0, last_output_.size() - std::min(last_output_.size(), kKeptOutput));
}

Answer Process::describe_exit() {
  // Its descriptors close a moment before its status is there to read.
  for (int tick = 0; tick < 400 && pid_ != 0 && !has_exited(); ++tick) poll(nullptr, 0, tick < 20 ? 1 : 5);
  const int status = end();
  read_output();
  std::string text = cause_of_death(status);
  last_output_.erase(last_output_.find_last_not_of(" \r\n") + 1);
  if (!last_output_.empty())
    text +=
        ", after printing:\n" + last_output_.substr(last_output_.size() - std::min(last_output_.size(), kQuotedOutput));
  // A wrapper script or a handler reports a signal as 128 and its number.
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
  return {comes_from_outside(signal) ? Answer::killed : Answer::died, text, 0, lack_of_room_in(last_output_)};
}

Answer Process::ask(const std::string& line, double seconds) {
  last_output_.clear();
  if (send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL) < 0) return describe_exit();
  Stopwatch stopwatch(pid_);
  double silence = 0;
  for (double waited = 0; waited < seconds || pid_ == 0;) {
    std::array<pollfd, 2> sources{{{socket_.get(), POLLIN, 0}, {output_.get(), POLLIN, 0}}};
    poll(sources.data(), sources.size(), kTickMilliseconds);
    waited += stopwatch.lap();
    silence = std::max(silence, waited);
    if (sources[1].revents != 0) read_output();
    if (sources[0].revents == 0) {
      if (has_exited()) return describe_exit();  // a child of its own may hold the socket open
      continue;
    }
    std::array<char, 4096> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    const ssize_t size = read(socket_.get(), buffer.data(), buffer.size());
    if (size <= 0) return describe_exit();
    received_.append(buffer.data(), static_cast<std::size_t>(size));
    if (received_.front() == '\n') waited = 0;
    received_.erase(0, received_.find_first_not_of('\n'));
    if (received_.find('\n') != std::string::npos) return {Answer::answered, std::exchange(received_, {}), silence};
  }
  end();
  return {Answer::hung, no_answer_within(seconds)};
}

}  // namespace ulpgate::runner
