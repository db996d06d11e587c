// An entry is a file named by its key: a checksum of the key and the contents, then the contents.
// Its time of modification is that of its last use. Beside the entries lie
//   .partial/  files that are still being written
//   .tally     a byte for each block that may be in use, so that a write need not list the folder
#include "runtime/disk_cache.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <system_error>
#include <utility>
#include <vector>

#include "ir/error.hpp"
#include "runtime/sha256.hpp"

namespace tegula::runtime {
namespace {

using ir::concat;

constexpr size_t kDigestBytes = 64;  // of a key, and of a checksum
constexpr uint64_t kBlockBytes = 4096;
constexpr uint32_t kDefaultMebibytes = 1024;
constexpr time_t kSecondsUntilAbandoned = 600;
constexpr const char *kFormat = "v1", *kPartial = ".partial", *kTally = ".tally";
constexpr int kSafely = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;

/// An open file or folder, or a failure to open one.
class File {
 public:
  File() = default;
  File(int folder, const char* name, int flags)
      : number_(openat(folder, name, flags | kSafely, S_IRUSR | S_IWUSR)) {}
  File(File&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~File() {
    if (number_ >= 0) ::close(number_);
  }

  int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  /// A network's file system may report a failed write only here.
  bool close() { return ::close(std::exchange(number_, -1)) == 0; }

 private:
  int number_ = -1;
};

/// Repeats a read or a write until it has moved `bytes`.
template <class Transfer, class Byte>
bool transfer_all(Transfer transfer, const File& file, Byte* data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = transfer(file.number(), data + done, bytes - done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

uint64_t blocks_of(uint64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes; }

void make_folders(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), S_IRWXU);
  }
}

/// Writes in `staging`, and then moves the file into `folder`.
bool write_whole(const File& staging, const File& folder, const std::string& name,
                 std::string_view contents) {
  uint64_t random = 0;
  if (getrandom(&random, sizeof random, 0) < 0) return false;
  const std::string temporary = concat(".partial-", random);
  File file(staging.number(), temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL);
  if (!file) return false;
  if (transfer_all(::write, file, contents.data(), contents.size()) && file.close() &&
      renameat(staging.number(), temporary.c_str(), folder.number(), name.c_str()) == 0) {
    return true;
  }
  const int reason = errno;
  unlinkat(staging.number(), temporary.c_str(), 0);
  errno = reason;
  return false;
}

struct Folder {
  std::string path;
  File file;
};

/// Entries are code that will run, so they lie in a folder that nobody else can enter. Where users
/// share a root, the first has the plain name. Everything else goes through the open descriptor.
Folder open_private(const std::string& root, bool creates) {
  if (root.empty()) return {};
  if (creates) make_folders(root);
  std::string path = concat(root, '/', kFormat);
  for (int turn = 0; turn < 2; ++turn) {
    if (turn) path += concat('-', geteuid());
    if (creates) mkdir(path.c_str(), S_IRWXU);
    File file(AT_FDCWD, path.c_str(), O_RDONLY | O_DIRECTORY);
    struct stat status{};
    if (!file || fstat(file.number(), &status) != 0 || status.st_uid != geteuid()) continue;
    if (status.st_mode & (S_IRWXG | S_IRWXO)) fchmod(file.number(), S_IRWXU);
    return {path, std::move(file)};
  }
  return {concat(root, '/', kFormat)};
}

struct Listed {
  std::pair<time_t, long> used;
  uint64_t blocks;
  std::string name;
};

bool is_key(std::string_view name) {
  return name.size() == kDigestBytes && name.find_first_not_of("0123456789abcdef") == name.npos;
}

bool is_partial(std::string_view name) { return name.starts_with(".partial-"); }

std::vector<Listed> list(const File& folder, bool (*is_wanted)(std::string_view)) {
  std::vector<Listed> files;
  const int again = openat(folder.number(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(again < 0 ? nullptr : fdopendir(again),
                                                   closedir);
  while (const dirent* item = stream ? readdir(stream.get()) : nullptr) {
    struct stat status{};
    if (!is_wanted(item->d_name) || fstatat(again, item->d_name, &status, AT_SYMLINK_NOFOLLOW)) {
      continue;
    }
    files.push_back(
        {{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, blocks_of(status.st_size), item->d_name});
  }
  return files;
}

uint64_t total_blocks(const std::vector<Listed>& files) {
  uint64_t blocks = 0;
  for (const Listed& file : files) blocks += file.blocks;
  return blocks;
}

/// Removes what killed processes have left.
void remove_abandoned(const File& folder) {
  for (const Listed& file : list(folder, is_partial)) {
    if (std::abs(std::time(nullptr) - file.used.first) < kSecondsUntilAbandoned) continue;
    unlinkat(folder.number(), file.name.c_str(), 0);
  }
}

File open_staging(const File& folder) {
  mkdirat(folder.number(), kPartial, S_IRWXU);
  return {folder.number(), kPartial, O_RDONLY | O_DIRECTORY};
}

/// Counts `wanted` more blocks, and removes entries if the count passes `limit`. Without a lock, it
/// can miss entries that others are writing just as it lists the folder, until the next listing.
bool reserve(const File& folder, uint64_t wanted, uint64_t limit) {
  const File tally(folder.number(), kTally, O_WRONLY | O_CREAT | O_APPEND);
  const std::string marks(wanted, '\0');
  struct stat status{};
  if (!tally || !transfer_all(::write, tally, marks.data(), marks.size()) ||
      fstat(tally.number(), &status) != 0) {
    return false;
  }
  const auto counted = static_cast<uint64_t>(status.st_size);
  if (counted != wanted && counted <= limit) return true;  // a new tally knows nothing yet

  remove_abandoned(folder);
  std::vector<Listed> entries = list(folder, is_key);
  std::sort(entries.begin(), entries.end(), [](auto& a, auto& b) { return a.used < b.used; });
  uint64_t blocks = total_blocks(entries) + wanted;
  // The slack puts off the next listing.
  for (auto entry = entries.begin(); entry != entries.end() && blocks > limit / 4 * 3; ++entry) {
    unlinkat(folder.number(), entry->name.c_str(), 0);
    blocks -= entry->blocks;
  }
  if (fstat(tally.number(), &status) != 0) return false;
  const off_t meanwhile = std::max<off_t>(status.st_size - static_cast<off_t>(counted), 0);
  return ftruncate(tally.number(), static_cast<off_t>(blocks) + meanwhile) == 0;
}

}  // namespace

std::string cache_key(std::initializer_list<std::string_view> parts) {
  std::string text;
  for (std::string_view part : parts) text += concat(part.size(), ':', part);
  return sha256(text);
}

DiskCache DiskCache::from_environment() {
  constexpr std::pair<const char*, const char*> kPlaces[] = {
      {"TEGULA_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/tegula"}, {"HOME", "/.cache/tegula"}};
  DiskCache cache;
  for (const auto& [variable, suffix] : kPlaces) {
    const char* root = std::getenv(variable);
    if (root && *root && cache.root_.empty()) cache.root_ = concat(root, suffix);
  }
  uint32_t mebibytes = kDefaultMebibytes;
  if (const char* setting = std::getenv("TEGULA_CACHE_MB"); setting && *setting) {
    const std::string_view text = setting;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), mebibytes);
    if (error != std::errc{} || end != text.end()) {
      throw ir::Error(ir::ErrorKind::Argument,
                      concat("TEGULA_CACHE_MB is `", text, "`, not a whole number of mebibytes"));
    }
  }
  cache.limit_ = uint64_t{mebibytes} << 20;
  return cache;
}

std::optional<std::string> DiskCache::read(const std::string& key) const {
  const File file(open_private(root_, false).file.number(), key.c_str(), O_RDONLY);
  struct stat status{};
  if (!file || fstat(file.number(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH))) {
    return std::nullopt;
  }
  const auto bytes = static_cast<uint64_t>(status.st_size);
  if (bytes < kDigestBytes || bytes > limit_) return std::nullopt;
  std::string entry(bytes, '\0');
  if (!transfer_all(::read, file, entry.data(), bytes)) return std::nullopt;
  std::string contents = entry.substr(kDigestBytes);
  if (!entry.starts_with(sha256(key + contents))) return std::nullopt;
  futimens(file.number(), nullptr);
  return contents;
}

void DiskCache::write(const std::string& key, std::string_view contents) const {
  const uint64_t blocks = blocks_of(kDigestBytes + contents.size()), limit = limit_ / kBlockBytes;
  if (blocks > limit) return;
  const File folder = open_private(root_, true).file;
  if (!folder) return;
  const File staging = open_staging(folder);
  remove_abandoned(staging);
  if (!reserve(folder, blocks, limit)) return;
  write_whole(staging, folder, key, concat(sha256(concat(key, contents)), contents));
}

DiskCache::Status DiskCache::status() const {
  if (root_.empty()) return {"", "neither TEGULA_CACHE_DIR nor HOME is set", 0, limit_};
  const auto reason = [] { return std::generic_category().message(errno); };
  const Folder folder = open_private(root_, true);
  if (!folder.file) {
    // Why it cannot be made says more than why it cannot be opened.
    if (mkdir(root_.c_str(), S_IRWXU) == 0 || errno == EEXIST) mkdir(folder.path.c_str(), S_IRWXU);
    return {folder.path, errno == EEXIST ? "it is not a folder of this user" : reason(), 0, limit_};
  }
  Status status{folder.path, "", total_blocks(list(folder.file, is_key)) * kBlockBytes, limit_};
  const File staging = open_staging(folder.file);
  const File& tried = staging ? staging : folder.file;
  constexpr const char* kTrial = ".partial-trial";
  if (!write_whole(tried, tried, kTrial, "?")) status.problem = reason();
  unlinkat(tried.number(), kTrial, 0);
  return status;
}

bool write_file(const std::string& folder, const std::string& name, std::string_view contents) {
  make_folders(folder);
  const File opened(AT_FDCWD, concat(folder, "/.").c_str(), O_RDONLY | O_DIRECTORY);
  return write_whole(opened, opened, name, contents);
}

}  // namespace tegula::runtime
