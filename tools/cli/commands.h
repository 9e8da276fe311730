#pragma once

#include <CLI/App.hpp>
#include <memory>

namespace sd::cli {

/// Adds a subcommand. `Command` declares its options in its constructor, and works in run().
template <typename Command>
void addCommand(CLI::App& app, const std::string& name, const std::string& summary) {
  CLI::App& options = *app.add_subcommand(name, summary);
  options.callback([command = std::make_shared<Command>(options)] { command->run(); });
}

// One file each.
void addRunCommand(CLI::App& app);
void addBenchCommand(CLI::App& app);
void addProfileCommand(CLI::App& app);
void addConvertCommand(CLI::App& app);
void addQuantizeCommand(CLI::App& app);
void addInspectCommand(CLI::App& app);
void addCheckCommand(CLI::App& app);
void addOpsCommand(CLI::App& app);
void addDevicesCommand(CLI::App& app);

}  // namespace sd::cli
