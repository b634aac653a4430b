#include "src/runner/process/machine.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <optional>
#include <sstream>
#include <thread>
#include <vector>

#include "src/runner/process/shared_memory.hpp"

namespace ulpgate::runner {
namespace {

constexpr std::size_t kUnlimited = std::numeric_limits<std::size_t>::max();

// What a thread and its worker take. The addresses are the shared memory, a stack, and the heaps that glibc reserves.
constexpr std::size_t kMemoryOfAThread = std::size_t{384} << 20U;
constexpr std::size_t kAddressesOfAThread = SharedMemory::kBytes + kMemoryOfAThread;
constexpr std::size_t kDescriptorsOfAThread = 12;
constexpr std::size_t kTasksOfAThread = 4;

/// What follows `key` on the first line that begins with it.
std::string text_after(const std::string& path, const std::string& key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return line.substr(key.size());
  }
  return "";
}

/// Empty if there is none, or it is one of the ways to say that there is no limit: -1, max and unlimited.
std::optional<std::size_t> number_after(const std::string& path, const std::string& key = "") {
  long long number = 0;
  if (std::istringstream(text_after(path, key)) >> number && number >= 0) return static_cast<std::size_t>(number);
  return std::nullopt;
}

std::size_t left_of(std::optional<std::size_t> limit, std::size_t used) {
  return limit ? *limit - std::min(used, *limit) : kUnlimited;
}

bool is_among(const std::string& name, const std::string& list) {
  return ("," + list + ",").find("," + name + ",") != std::string::npos;
}

/// This process's group in the v1 hierarchy that has `controller`, or with "" in the v2 hierarchy.
std::string own_group(const std::string& root, const std::string& controller) {
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (is_among(controller, controllers)) return path;
  }
  return "";
}

/// The folders of this process's control groups, v1 and v2, and of all that are in sight above them. Each may limit it.
std::vector<std::string> control_groups(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    std::string skipped;
    std::string top;
    std::string place;
    std::string type;
    std::string options;
    std::istringstream fields(line);
    fields >> skipped >> skipped >> skipped >> top >> place;
    while (fields >> skipped && skipped != "-") continue;
    fields >> type >> skipped >> options;
    if (type != "cgroup2" && (type != "cgroup" || !is_among(controller, options))) continue;
    place.insert(0, root);
    folders.push_back(place + "/");
    // A container's mount may show only a part of the hierarchy, from `top` down.
    const std::string group = own_group(root, type == "cgroup" ? controller : "") + "/";
    if (!top.ends_with('/')) top += '/';
    if (!group.starts_with(top) || group.starts_with("/../")) continue;
    for (std::size_t end = group.find('/', top.size()); end != std::string::npos; end = group.find('/', end + 1))
      folders.push_back(place + group.substr(top.size() - 1, end - top.size() + 2));
  }
  return folders;
}

/// Linux keeps a process's list of cores, such as 0-3,8, within its cpuset.
std::size_t allowed_cores(const std::string& root) {
  std::size_t count = 0;
  std::istringstream list(text_after(root + "/proc/self/status", "Cpus_allowed_list:"));
  for (std::size_t first = 0; list >> first; list.ignore()) {
    std::size_t last = first;
    if (list.peek() == '-') list.ignore() >> last;
    count += last - first + 1;
  }
  // The list may name cores that could be plugged in, and are not.
  const std::size_t online = root.empty() ? std::thread::hardware_concurrency() : count;
  return std::max<std::size_t>(count > 0 ? std::min(count, online) : online, 1);
}

std::size_t paid_cores(const std::string& root) {
  std::size_t cores = kUnlimited;
  for (const std::string& group : control_groups(root, "cpu")) {
    std::size_t quota = number_after(group + "cpu.cfs_quota_us").value_or(0);
    std::size_t period = number_after(group + "cpu.cfs_period_us").value_or(0);
    if (period == 0) std::ifstream(group + "cpu.max") >> quota >> period;
    if (quota > 0 && period > 0) cores = std::min(cores, (quota + period - 1) / period);
  }
  return cores;
}

}  // namespace

int available_cores(const std::string& root) {
  return static_cast<int>(std::min(allowed_cores(root), paid_cores(root)));
}

std::size_t available_memory(const std::string& root) {
  std::size_t bytes = number_after(root + "/proc/meminfo", "MemAvailable:").value_or(kUnlimited / 1024) * 1024;
  for (const std::string& group : control_groups(root, "memory")) {
    const auto stat = [&](const char* key) { return number_after(group + "memory.stat", key); };
    // Cached files count towards a group's usage too, but give way.
    const std::size_t v1 = stat("total_rss ").value_or(0) + stat("total_shmem ").value_or(0);
    const std::size_t v2 = stat("anon ").value_or(0) + stat("shmem ").value_or(0);
    bytes = std::min({bytes, left_of(number_after(group + "memory.limit_in_bytes"), v1),
                      left_of(stat("hierarchical_memory_limit "), v1), left_of(number_after(group + "memory.max"), v2),
                      left_of(number_after(group + "memory.high"), v2)});
  }
  return bytes;
}

int affordable_threads(int wanted, const std::string& root) {
  const auto limit = [&](const char* name) { return number_after(root + "/proc/self/limits", name); };
  const std::size_t addresses_used = number_after(root + "/proc/self/status", "VmSize:").value_or(0) * 1024;
  std::size_t tasks = left_of(limit("Max processes"), 0);
  for (const std::string& group : control_groups(root, "pids"))
    tasks =
        std::min(tasks, left_of(number_after(group + "pids.max"), number_after(group + "pids.current").value_or(0)));
  const std::size_t threads =
      std::min({static_cast<std::size_t>(wanted), available_memory(root) / kMemoryOfAThread,
                left_of(limit("Max address space"), addresses_used) / kAddressesOfAThread,
                left_of(limit("Max data size"), 0) / kMemoryOfAThread,
                left_of(limit("Max open files"), 0) / kDescriptorsOfAThread, tasks / kTasksOfAThread});
  return std::max(static_cast<int>(threads), 1);
}

void limit_library_threads(const std::string& root) {
  const std::size_t cores = paid_cores(root);
  if (cores >= allowed_cores(root)) return;
  // PyTorch, MKL and OpenBLAS follow OpenMP's, and the second is XLA's. The user's own choice stands.
  for (const char* name : {"OMP_NUM_THREADS", "PJRT_NPROC", "NUMBA_NUM_THREADS", "TF_NUM_INTEROP_THREADS",
                           "TF_NUM_INTRAOP_THREADS", "TORCHINDUCTOR_COMPILE_THREADS"})
    setenv(name, std::to_string(cores).c_str(), 0);  // NOLINT(concurrency-mt-unsafe): there is one thread
}

std::size_t out_of_memory_kills() { return number_after("/proc/vmstat", "oom_kill ").value_or(0); }

std::filesystem::path program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace ulpgate::runner
