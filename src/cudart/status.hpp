// CUDA's error codes, and how a call fails with one.
#pragma once

#include <string>

#include "sim/text.hpp"

namespace tegula::cudart {

/// The codes that the stand-in returns, and those that programs and CUB commonly make themselves.
enum class Status : int {
  success = 0,
  invalid_value = 1,
  memory_allocation = 2,
  initialization_error = 3,
  cudart_unloading = 4,
  invalid_configuration = 9,
  invalid_pitch_value = 12,
  invalid_symbol = 13,
  invalid_device_pointer = 17,
  invalid_memcpy_direction = 21,
  insufficient_driver = 35,
  missing_configuration = 52,
  invalid_device_function = 98,
  no_device = 100,
  invalid_device = 101,
  no_kernel_image_for_device = 209,
  unsupported_limit = 215,
  peer_access_unsupported = 217,
  invalid_resource_handle = 400,
  illegal_state = 401,
  symbol_not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  launch_out_of_resources = 701,
  peer_access_not_enabled = 705,
  assertion = 710,
  host_memory_already_registered = 712,
  host_memory_not_registered = 713,
  illegal_instruction = 715,
  misaligned_address = 716,
  launch_failure = 719,
  cooperative_launch_too_large = 720,
  not_supported = 801,
  capture_unsupported = 900,
  capture_invalidated = 901,
  capture_merge = 902,
  capture_unmatched = 903,
  capture_unjoined = 904,
  capture_implicit = 906,
  captured_event = 907,
  graph_update_failure = 910,
  invalid_cluster_size = 912,
  unknown = 999,
};

const char* name_of(Status status);
const char* text_of(Status status);

/// Thrown to end a call with an error code.
struct Refusal {
  Status status;
  std::string mistake;  ///< What the program did wrong; empty if it may just be probing.
};

inline void require(bool condition, Status status = Status::invalid_value) {
  if (!condition) throw Refusal{status};
}

/// Refuses a call that no right program makes.
[[noreturn]] inline void refuse(Status status, sim::Phrases mistake) {
  throw Refusal{status, sim::join(mistake)};
}

/// Gives a result through the caller's pointer.
template <class Target, class Value>
void give(Target* target, const Value& value) {
  require(target != nullptr);
  *target = value;
}

}  // namespace tegula::cudart
