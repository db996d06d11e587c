// A growing sequence whose items never move.
#pragma once

#include <vector>

namespace tegula::ir {

/// As a std::deque, but with chunks large enough that a pass seldom allocates.
template <class T>
class Arena {
 public:
  T& emplace_back() {
    if (size_++ % kChunk == 0) chunks_.emplace_back().reserve(kChunk);
    return chunks_.back().emplace_back();
  }
  T& operator[](size_t index) { return chunks_[index / kChunk][index % kChunk]; }
  size_t size() const { return size_; }

 private:
  static constexpr size_t kChunk = 128;
  std::vector<std::vector<T>> chunks_;
  size_t size_ = 0;
};

}  // namespace tegula::ir
