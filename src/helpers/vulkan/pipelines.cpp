#include "helpers/vulkan/pipelines.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "array/error.h"
#include "execution/thread_pool.h"
#include "helpers/vulkan/cache_file.h"
#include "helpers/vulkan_helper.h"

namespace sd::vulkan {
namespace {

uint64_t fingerprint(const PipelineKey& key) {
  return hashOf(key.shader +
                std::string(reinterpret_cast<const char*>(key.constants.data()), 4 * key.constants.size()));
}

Pipeline compile(const PipelineKey& key) {
  driver::Pipeline* made = nullptr;
  check(module().createPipeline(key.shader.c_str(), listOf(std::span(key.constants)), &made));
  return {made, module().destroyPipeline};
}

class Store {
 public:
  /// Calls action(store) under the lock.
  template <typename Action>
  static auto use(const Action& action) {
    Store& store = only();
    const std::lock_guard lock(store.mutex_);
    return action(store);
  }

  std::vector<Pipeline> obtain(std::span<const PipelineKey* const> keys) {
    std::map<PipelineKey, Pipeline> wanted;
    std::vector<std::pair<const PipelineKey, Pipeline>*> missing;
    std::erase_if(alive_, [](const auto& entry) { return entry.second.expired(); });
    for (const PipelineKey* key : keys) {
      const auto [entry, isNew] = wanted.emplace(*key, alive_[*key].lock());
      if (isNew && !entry->second) missing.push_back(&*entry);
    }
    parallelFor(std::ssize(missing), ThreadPool::instance().size(),
                [&](int64_t i, int) { missing[i]->second = compile(missing[i]->first); });
    const int64_t compiledBefore = counts_.compiled;
    for (const auto* entry : missing) {
      alive_[entry->first] = entry->second;
      ++(cached_.insert(fingerprint(entry->first)).second ? counts_.compiled : counts_.cached);
    }
    if (counts_.compiled > compiledBefore) writeBack();
    std::vector<Pipeline> pipelines;
    for (const PipelineKey* key : keys) pipelines.push_back(wanted[*key]);
    return pipelines;
  }

  bool import(std::string_view bytes) {
    std::optional<CacheFile> file = CacheFile::decode(bytes, identity_);
    if (!file) return false;
    if (std::ranges::includes(cached_, file->keys)) return true;
    if (module().importCache(listOf(std::span(file->driverBytes))).code != driver::Status::Code::Ok) return false;
    cached_.merge(file->keys);
    return true;
  }

  std::string encode() const {
    driver::List<char> bytes;
    check(module().exportCache(&bytes));
    return CacheFile{cached_, {bytes.first, bytes.count}}.encode(identity_);
  }

  PipelineCounts counts() const { return counts_; }

 private:
  Store() { import(readCache(path_)); }

  static Store& only() {
    static auto* const kOnly = new Store;
    return *kOnly;
  }

  // Keeps what other processes have added. A cache that outgrows its limit starts afresh with the next process.
  void writeBack() {
    if (path_.empty()) return;
    std::error_code ignored;
    try {
      import(readCache(path_));
      const std::string bytes = encode();
      std::filesystem::create_directories(path_.parent_path(), ignored);
      writeCache(path_, bytes.size() <= CacheFile::kMaxBytes ? bytes : "");
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a model needs no cache
    }
  }

  std::mutex mutex_;
  const std::string_view identity_ = properties().identity;
  const std::filesystem::path path_ = automaticCachePath(identity_);
  std::map<PipelineKey, std::weak_ptr<driver::Pipeline>> alive_;
  std::set<uint64_t> cached_;
  PipelineCounts counts_;
};

}  // namespace

std::vector<Pipeline> obtainPipelines(std::span<const PipelineKey* const> keys) {
  return Store::use([&](Store& store) { return store.obtain(keys); });
}

PipelineCounts pipelineCounts() {
  return Store::use([](const Store& store) { return store.counts(); });
}

std::string exportPipelineCache() {
  return Store::use([](const Store& store) { return store.encode(); });
}

bool importPipelineCache(std::string_view bytes) {
  return Store::use([&](Store& store) { return store.import(bytes); });
}

void savePipelineCache(const std::filesystem::path& path) { writeCache(path, exportPipelineCache()); }
bool loadPipelineCache(const std::filesystem::path& path) { return importPipelineCache(readCache(path)); }

}  // namespace sd::vulkan
