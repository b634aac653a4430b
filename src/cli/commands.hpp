// The commands. Each throws InputError for what the user must mend.
#pragma once

#include <array>
#include <string_view>

#include "src/cli/publisher.hpp"

namespace ulpgate::cli {

ExitStatus list(const Arguments& arguments);
ExitStatus check(const Arguments& typed);
ExitStatus explain(const Arguments& typed);
ExitStatus fuzz(const Arguments& arguments);
ExitStatus sweep(const Arguments& arguments);
ExitStatus replay(const Arguments& typed);
ExitStatus report(const Arguments& arguments);
ExitStatus exact(const Arguments& arguments);

/// `check`, `fuzz` or `sweep` with --scheduler.
ExitStatus on_cluster(const Arguments& typed);

struct NamedCommand {
  std::string_view name;
  ExitStatus (*run)(const Arguments&);
};

inline constexpr std::array kCommands{
    NamedCommand{"list", list},   NamedCommand{"check", check},   NamedCommand{"explain", explain},
    NamedCommand{"sweep", sweep}, NamedCommand{"replay", replay}, NamedCommand{"report", report},
    NamedCommand{"exact", exact}, NamedCommand{"fuzz", fuzz},
};

}  // namespace ulpgate::cli
