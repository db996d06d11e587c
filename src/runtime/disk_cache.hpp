// Keeps the results of slow tools between processes. Whatever goes wrong with it only costs time.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace tegula::runtime {

/// A name for everything that a result depends on.
std::string cache_key(std::initializer_list<std::string_view> parts);

/// Any number of threads and processes may use one cache at once. None waits for another.
class DiskCache {
 public:
  struct Status {
    std::string folder;
    std::string problem;  ///< why nothing can be stored, if that is so
    uint64_t bytes = 0, limit = 0;
  };

  /// The only member that reads the environment, which no thread may be changing meanwhile.
  /// Throws an Error of kind Argument if TEGULA_CACHE_MB is not a number.
  static DiskCache from_environment();

  /// Nothing if the entry is missing or damaged, or if another user could have written it.
  std::optional<std::string> read(const std::string& key) const;
  /// Makes room by removing the entries that were used longest ago.
  void write(const std::string& key, std::string_view contents) const;
  Status status() const;

 private:
  std::string root_;
  uint64_t limit_ = 0;
};

/// Writes a file that only its owner can read, whole or not at all, and makes its folders.
bool write_file(const std::string& folder, const std::string& name, std::string_view contents);

}  // namespace tegula::runtime
