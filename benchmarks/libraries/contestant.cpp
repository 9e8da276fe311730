#include "contestant.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <iostream>

#include "execution/thread_pool.h"

namespace sd::bench {
namespace {

template <typename T>
std::span<T> sharedMemory(size_t count) {
  void* memory = mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<T*>(memory), count};
}

// Threads that resume together often land on one core, and a turn is over before the scheduler parts them.
void pinThreads(const cpu_set_t& allowed) {
  int cpu = -1;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    do cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, &allowed));
    cpu_set_t one{};
    CPU_SET(cpu, &one);
    sched_setaffinity(std::stoi(task.path().filename()), sizeof(one), &one);
  }
}

double secondsPerRun(const Route& route, int64_t runs) {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t i = 0; i < runs; ++i) route.run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs;
}

double medianSeconds(const Route& route, double budget) {
  constexpr double kShortestSample = 20e-6;  // far above the cost of reading the clock
  int64_t runs = 1;
  for (double spent = 0; spent < budget / 4;) {
    const double sample = secondsPerRun(route, runs) * runs;
    spent += sample;
    if (sample < kShortestSample) runs *= 2;
  }
  std::vector<double> samples;
  for (double spent = 0; spent < budget;) spent += samples.emplace_back(secondsPerRun(route, runs)) * runs;
  return median(samples);
}

}  // namespace

struct Contestant::Mailbox {
  size_t caseIndex;
  double seconds;
  char route[64];
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Contestant::Contestant(std::string name, Routes routes, const std::vector<Case>& cases, const Settings& settings)
    : name_(std::move(name)),
      mailbox_(sharedMemory<Mailbox>(1)),
      output_(sharedMemory<float>(std::ranges::max(cases, {}, &Case::outputs).outputs)),
      process_(fork()) {
  if (process_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (process_ == 0) serve(routes, cases, settings);
  awaitStop();
}

Contestant::~Contestant() {
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
  munmap(mailbox_.data(), mailbox_.size_bytes());
  munmap(output_.data(), output_.size_bytes());
}

void Contestant::awaitStop() const {
  siginfo_t state{};
  waitid(P_PID, process_, &state, WSTOPPED | WEXITED | WNOWAIT);
  if (state.si_code != CLD_STOPPED) throw std::runtime_error(name_ + " failed");
}

Contestant::Turn Contestant::takeTurn(size_t caseIndex) {
  mailbox_[0].caseIndex = caseIndex;
  kill(process_, SIGCONT);
  awaitStop();
  return {mailbox_[0].seconds, mailbox_[0].route};
}

void Contestant::serve(Routes routes, const std::vector<Case>& cases, const Settings& settings) try {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  ThreadPool::instance();  // sizes itself by the affinity mask, which pinning narrows
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof(allowed), &allowed);
  Mailbox& mail = mailbox_[0];
  raise(SIGSTOP);
  for (;;) {
    const size_t index = mail.caseIndex;
    Workload load{cases[index], inputsOf(cases[index]), outputOf(cases[index]), settings.threads};
    const std::vector<Route> choices = routes(load);
    for (const Route& route : choices) route.run();
    pinThreads(allowed);
    for (bool first = true; mail.caseIndex == index; first = false) {
      const Route* fastest = choices.data();
      mail.seconds = HUGE_VAL;
      for (const Route& route : choices) {
        const double seconds = medianSeconds(route, settings.seconds);
        if (seconds < mail.seconds) fastest = &route;
        mail.seconds = std::min(mail.seconds, seconds);
      }
      std::snprintf(mail.route, sizeof(mail.route), "%s", fastest->name.c_str());
      if (first) {
        std::memset(load.output.buffer(), 0xff, load.output.desc().bytes());  // NaN
        fastest->run();
        fastest->collect();
        std::memcpy(output_.data(), load.output.buffer(), load.output.desc().bytes());
      }
      raise(SIGSTOP);
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  _exit(1);
}

}  // namespace sd::bench
