// Memory pools. They keep nothing back, so their attributes are only stored.
#include <cstring>

#include "cudart/context.hpp"

namespace tegula::cudart {
namespace {

constexpr Handle kDefaultPool = 1;
/// The attributes before it are of type int. Those after it are statistics.
constexpr unsigned kReleaseThreshold = 4;

Pool& find(Context& context, Handle pool) {
  if (pool != kDefaultPool && !context.pools.contains(pool))
    refuse(Status::invalid_value, {"the pool was destroyed, or never created"});
  return context.pools[pool];
}

std::span<std::byte> setting(Context& context, Handle pool, unsigned number, const void* value) {
  require(value && number >= 1);
  if (number > kReleaseThreshold) stop("the stand-in runtime keeps no statistics of memory pools");
  return {reinterpret_cast<std::byte*>(&find(context, pool).settings[number - 1]),
          number < kReleaseThreshold ? sizeof(int) : sizeof(uint64_t)};
}

}  // namespace

TEGULA_EXPORT Status cudaMallocAsync(void** result, size_t bytes, Handle stream);

TEGULA_EXPORT Status cudaDeviceGetDefaultMemPool(Handle* pool, int ordinal) {
  return perform([&](Context&) {
    require(ordinal == 0, Status::invalid_device);
    give(pool, kDefaultPool);
  });
}

TEGULA_EXPORT Status cudaDeviceGetMemPool(Handle* pool, int ordinal) {
  return cudaDeviceGetDefaultMemPool(pool, ordinal);
}

TEGULA_EXPORT Status cudaMemPoolCreate(Handle* pool, const PoolProperties* properties) {
  constexpr int kDevice = 1;
  return perform([&](Context& context) {
    require(properties != nullptr);
    if (properties->location.type != kDevice) stop("the stand-in runtime has no pools on the host");
    require(properties->location.id == 0);
    give(pool, context.new_handle());
    context.pools.try_emplace(*pool);
  });
}

TEGULA_EXPORT Status cudaMemPoolDestroy(Handle pool) {
  return perform([&](Context& context) {
    find(context, pool);
    require(pool != kDefaultPool);
    context.pools.erase(pool);
  });
}

TEGULA_EXPORT Status cudaMemPoolSetAttribute(Handle pool, unsigned number, const void* value) {
  return perform([&](Context& context) {
    std::span<std::byte> kept = setting(context, pool, number, value);
    std::memcpy(kept.data(), value, kept.size());
  });
}

TEGULA_EXPORT Status cudaMemPoolGetAttribute(Handle pool, unsigned number, void* value) {
  return perform([&](Context& context) {
    std::span<std::byte> kept = setting(context, pool, number, value);
    std::memcpy(value, kept.data(), kept.size());
  });
}

TEGULA_EXPORT Status cudaMemPoolTrimTo(Handle pool, size_t) {
  return perform([&](Context& context) { find(context, pool); });
}

TEGULA_EXPORT Status cudaMallocFromPoolAsync(void** result, size_t bytes, Handle pool,
                                             Handle stream) {
  Status status = perform([&](Context& context) { find(context, pool); });
  return status == Status::success ? cudaMallocAsync(result, bytes, stream) : status;
}
TEGULA_PER_THREAD(cudaMallocFromPoolAsync, ptsz);

}  // namespace tegula::cudart
