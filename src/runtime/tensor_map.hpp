// Checks the description of a TMA tensor map, and encodes it for a GPU or for the simulator.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "ir/attributes.hpp"
#include "runtime/argument.hpp"

namespace tegula::runtime {

using TensorMap = std::array<std::byte, 128>;

/// To 128 bytes. With 256, streaming loses 3%, and products whose rows start inside a sector 10%.
inline constexpr uint32_t kL2Promotion = 2;

/// CUtensorMapDataType. A type that it lacks is moved as the unsigned integer of its size.
uint32_t tensor_map_type(ir::Scalar element);

/// `operands` are an EncodeTensorMap's. Where the hardware could not do as they say, throws an
/// Error of kind Argument at `site` that names `tensor`, if that is not empty. A GPU's context must
/// be current.
TensorMap encode_tensor_map(const ir::TensorMapShape& shape, std::span<const uint64_t> operands,
                            Device device, std::string_view tensor, const ir::Site& site);

}  // namespace tegula::runtime
