/* ---- Launches ---- */

/* Where a launch's operands are. */
enum { TG_GRID = 0, TG_BLOCK = 3, TG_CLUSTER = 6, TG_SHARED = 9, TG_STREAM = 10, TG_ARGUMENTS = 11 };
/* The driver's numbers. */
enum { TG_COOPERATIVE = 2, TG_CLUSTERED = 4, TG_PROGRAMMATIC = 6 };

TG_HELPER void tg_refuse_map(tg_call* call, const tg_tensor_map* map) {
  tg_fail(call, TEGULA_BAD_ARGUMENT, "TMA cannot copy %s: ", map->tensor);
}

/* `handle` counts the maps from 1. It is 0 for a map that the kernel cannot get to use. */
TG_HELPER bool tg_encode_map(tg_call* call, uint64_t handle, void* into) {
  memset(into, 0, 128);
  if (handle == 0 || handle > TG_TENSOR_MAPS) return true;
  const tg_tensor_map* map = &tg_tensor_maps[handle - 1];
  const uint64_t* request = call->requests[handle - 1];
  const uint64_t address = request[0], *extents = request + 1;
  const uint32_t every_element[5] = {1, 1, 1, 1, 1};
  uint64_t pitches[5] = {0};
  if (address % 16) {
    tg_refuse_map(call, map);
    return tg_say(call, "its address, 0x%llx, is not a multiple of 16%s",
                  (unsigned long long)address, map->place);
  }
  for (uint32_t i = 0; i < map->rank; ++i) {
    if (extents[i] < 1 || extents[i] > UINT64_C(1) << 32) {
      tg_refuse_map(call, map);
      return tg_say(call, "it has an extent of %lld, not from 1 to 2^32%s",
                    (long long)tg_signed(extents[i]), map->place);
    }
    if (i == 0) continue;
    const uint64_t pitch = pitches[i - 1] = extents[i] == 1 ? 16 : request[map->rank + i];
    if (pitch % 16 || pitch >> 40) {
      tg_refuse_map(call, map);
      return tg_say(call, "its pitch of %lld bytes is not %s%s", (long long)tg_signed(pitch),
                    pitch % 16 ? "a multiple of 16" : "from 0 to 2^40", map->place);
    }
  }
  const unsigned long long row = extents[0] * map->element_bytes;
  if (map->stored_to && row % 16) {
    tg_refuse_map(call, map);
    return tg_say(call,
                  "its rows of %llu elements take %llu bytes, not a multiple of 16%s\n"
                  "  a store would overwrite the %llu bytes after each row",
                  (unsigned long long)extents[0], row, map->place, 16 - row % 16);
  }
  const int result = tg_driver.cuTensorMapEncodeTiled(
      into, map->data_type, map->rank, address, extents, pitches, map->box, every_element, 0,
      map->swizzle, map->l2_promotion, 0);
  if (result == 0) return true;
  if (call->error) call->error->driver_result = result;
  tg_refuse_map(call, map);
  return tg_say(call, "the driver refuses it with error %d%s", result, map->place);
}

/* Starts a message, with `what` and its sizes unless that is NULL. */
TG_HELPER void tg_refuse_launch(tg_call* call, const tg_kernel* kernel, const char* what,
                                const int64_t* sizes) {
  tg_fail(call, TEGULA_BAD_ARGUMENT, "cannot launch `%s`: %s", kernel->name, what ? what : "");
  if (what) tg_say_tuple(call, sizes, 3);
}

TG_HELPER bool tg_read_sizes(tg_call* call, const tg_kernel* kernel, const uint64_t* operands,
                             int first, int64_t* sizes) {
  static const char* const names[] = {"the grid is ", "the block is ", "the cluster is "};
  static const int64_t most[] = {INT32_MAX, 65535, 65535, 1024, 1024, 64, 16, 16, 16};
  const int least = first != TG_GRID;
  for (int i = 0; i < 3; ++i) sizes[i] = tg_signed(operands[first + i]);
  for (int i = 0; i < 3; ++i) {
    if (sizes[i] >= least && sizes[i] <= most[first + i]) continue;
    tg_refuse_launch(call, kernel, names[first / 3], sizes);
    return tg_say(call, ", but its %c must be from %d to %lld%s", "xyz"[i], least,
                  (long long)most[first + i], kernel->place);
  }
  return true;
}

TG_HELPER bool tg_check_shape(tg_call* call, const tg_kernel* kernel, const int64_t* grid,
                              const int64_t* block, const int64_t* cluster) {
  const long long threads = block[0] * block[1] * block[2];
  const long long blocks = cluster[0] * cluster[1] * cluster[2];
  const bool is_stated = kernel->max_threads > 0 && kernel->max_threads < 1024;
  const long long most = is_stated ? kernel->max_threads : 1024;
  if (threads > most) {
    tg_refuse_launch(call, kernel, "the block ", block);
    return tg_say(call, " has %lld threads, but %s is %lld%s", threads,
                  is_stated ? "`max_number_threads`" : "the most", most, kernel->place);
  }
  if (blocks > 1 && (!TG_HOPPER || blocks > 16)) {
    tg_refuse_launch(call, kernel, "the cluster ", cluster);
    if (!TG_HOPPER) return tg_say(call, " needs sm_90a, not %s%s", TG_TARGET, kernel->place);
    return tg_say(call, " has %lld blocks, but the most is 16%s", blocks, kernel->place);
  }
  if (grid[0] % cluster[0] || grid[1] % cluster[1] || grid[2] % cluster[2]) {
    tg_refuse_launch(call, kernel, "the grid ", grid);
    tg_say(call, " is not a multiple of the cluster ");
    tg_say_tuple(call, cluster, 3);
    return tg_say(call, "%s", kernel->place);
  }
  return true;
}

TG_HELPER bool tg_check_shared(tg_call* call, const tg_kernel* kernel, long long bytes) {
  if (bytes > call->context->shared_capacity) {
    return !tg_fail(call, TEGULA_BAD_ARGUMENT,
                    "`%s` needs %lld bytes of shared memory, but a block can have %d%s", kernel->name,
                    bytes, call->context->shared_capacity, kernel->place);
  }
  return bytes >= kernel->shared_bytes ||
         !tg_fail(call, TEGULA_BAD_ARGUMENT,
                  "`smem` is %lld, but `%s` allocates %lld bytes of shared memory%s", bytes,
                  kernel->name, (long long)kernel->shared_bytes, kernel->place);
}

TG_HELPER bool tg_check_room(tg_call* call, const tg_kernel* kernel, const tg_loaded* loaded,
                             const tg_configuration* launch) {
  const int threads = (int)(launch->block[0] * launch->block[1] * launch->block[2]);
  if (threads > loaded->most_threads) {
    tg_refuse_launch(call, kernel, NULL, NULL);
    return tg_say(call, "the block has %d threads, but at %d registers each only %d fit%s", threads,
                  loaded->registers, loaded->most_threads, kernel->place);
  }
  if (!kernel->cooperative) return true;
  int resident = 0;
  const int result = tg_driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
      &resident, loaded->function, threads, launch->shared_bytes);
  if (!tg_succeeds(call, result, "find the occupancy of", kernel->name)) return false;
  const long long blocks = (long long)launch->grid[0] * launch->grid[1] * launch->grid[2];
  if (blocks <= resident * call->context->multiprocessors) return true;
  tg_refuse_launch(call, kernel, NULL, NULL);
  return tg_say(call, "the cooperative grid has %lld blocks, but only %d fit on the GPU at once%s",
                blocks, resident * call->context->multiprocessors, kernel->place);
}

TG_HELPER void tg_add_attribute(tg_configuration* launch, uint64_t id, const int64_t* values) {
  tg_attribute* attribute = &launch->attributes[launch->attribute_count++];
  memset(attribute, 0, sizeof *attribute);
  attribute->id = id;
  for (int i = 0; i < 3; ++i) attribute->value[i] = values ? (uint32_t)values[i] : i == 0;
}

TG_HELPER bool tg_launch(tg_call* call, int index, const uint64_t* operands) {
  const tg_kernel* kernel = &tg_kernels[index];
  const tg_loaded* loaded = &call->context->kernels[index];
  int64_t grid[3], block[3], cluster[3];
  if (!tg_read_sizes(call, kernel, operands, TG_GRID, grid)) return false;
  if (grid[0] == 0 || grid[1] == 0 || grid[2] == 0) return true;
  if (!tg_read_sizes(call, kernel, operands, TG_BLOCK, block) ||
      !tg_read_sizes(call, kernel, operands, TG_CLUSTER, cluster) ||
      !tg_check_shape(call, kernel, grid, block, cluster) ||
      !tg_check_shared(call, kernel, tg_signed(operands[TG_SHARED]))) {
    return false;
  }

  /* The driver reads the low bytes of each value, as many as its parameter has. */
  uint64_t values[TG_MOST_PARAMETERS + 1];
  void* parameters[TG_MOST_PARAMETERS + 1];
  __attribute__((aligned(128))) unsigned char maps[TG_MOST_MAP_PARAMETERS + 1][128];
  for (int i = 0, used = 0; kernel->parameters[i]; ++i) {
    values[i] = operands[TG_ARGUMENTS + i];
    parameters[i] = &values[i];
    if (kernel->parameters[i] != 'm') continue;
    parameters[i] = maps[used++];
    if (!tg_encode_map(call, values[i], parameters[i])) return false;
  }

  tg_attribute attributes[3];
  tg_configuration launch;
  for (int i = 0; i < 3; ++i) {
    launch.grid[i] = (uint32_t)grid[i];
    launch.block[i] = (uint32_t)block[i];
  }
  launch.shared_bytes = (uint32_t)operands[TG_SHARED];
  const uint64_t stream = operands[TG_STREAM];
  launch.stream = stream == UINT64_MAX ? call->stream : (struct CUstream_st*)(uintptr_t)stream;
  launch.attributes = attributes;
  launch.attribute_count = 0;
  if (!tg_check_room(call, kernel, loaded, &launch)) return false;
  if (call->is_rehearsal) return true;

  const bool is_recent = call->context->sm >= 90;
  if (kernel->has_cluster && is_recent) tg_add_attribute(&launch, TG_CLUSTERED, cluster);
  if (kernel->programmatic && is_recent) tg_add_attribute(&launch, TG_PROGRAMMATIC, NULL);
  if (kernel->cooperative) tg_add_attribute(&launch, TG_COOPERATIVE, NULL);
  const int result = tg_driver.cuLaunchKernelEx(&launch, loaded->function, parameters, NULL);
  return tg_succeeds(call, result, "launch", kernel->name) || tg_say(call, "%s", kernel->place);
}
