#include "cli/cli_fixture.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace sd::test {

Outcome Cli::execute(const Arguments& command) const {
  const std::filesystem::path out = folder.write("stdout", "");
  const std::filesystem::path err = folder.write("stderr", "");
  posix_spawn_file_actions_t redirections;
  posix_spawn_file_actions_init(&redirections);
  posix_spawn_file_actions_addopen(&redirections, STDOUT_FILENO, out.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&redirections, STDERR_FILENO, err.c_str(), O_WRONLY, 0);
  std::vector<char*> argv(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) argv[i] = const_cast<char*>(command[i].c_str());

  pid_t child = 0;
  const int failure = posix_spawnp(&child, argv[0], &redirections, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&redirections);
  if (failure != 0) throw std::runtime_error("cannot start " + command[0]);
  int status = 0;
  waitpid(child, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), readFile(out), readFile(err)};
}

Outcome Cli::spindle(Arguments arguments) const {
  arguments.insert(arguments.begin(), SPINDLE_PROGRAM);
  return execute(arguments);
}

std::string Cli::succeed(const Arguments& arguments) const {
  const Outcome outcome = spindle(arguments);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
  return outcome.out;
}

::testing::AssertionResult Cli::exitsWith(int status, const Arguments& arguments, const std::string& message) const {
  const Outcome outcome = spindle(arguments);
  if (outcome.status == status) return contains(outcome.err, message);
  return ::testing::AssertionFailure() << "exit status " << outcome.status << ": " << outcome.err;
}

::testing::AssertionResult contains(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "no \"" << part << "\" in: " << text;
}

}  // namespace sd::test
