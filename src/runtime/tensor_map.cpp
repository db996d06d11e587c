#include "runtime/tensor_map.hpp"

#include <bit>

#include "host/format.hpp"
#include "runtime/driver.hpp"
#include "sim/simulator.hpp"

namespace tegula::runtime {
namespace {

using ir::concat;
using ir::Scalar;

constexpr size_t kMostDimensions = 5;
constexpr uint64_t kGranule = 16;
constexpr uint64_t kLargestExtent = uint64_t{1} << 32;
constexpr uint64_t kPitchLimit = uint64_t{1} << 40;

}  // namespace

uint32_t tensor_map_type(Scalar element) {
  constexpr std::array kTypes{Scalar::U8,  Scalar::U16, Scalar::U32, Scalar::I32, Scalar::U64,
                              Scalar::I64, Scalar::F16, Scalar::F32, Scalar::F64, Scalar::BF16};
  for (uint32_t i = 0; i < kTypes.size(); ++i) {
    if (kTypes[i] == element) return i;
  }
  return ir::info(element).bytes == 1 ? 0 : 1;
}

TensorMap encode_tensor_map(const ir::TensorMapShape& shape, std::span<const uint64_t> operands,
                            Device device, std::string_view tensor, const ir::Site& site) {
  auto refuse = [&](const auto&... reason) {
    const std::string name = tensor.empty() ? "this tensor" : concat('`', tensor, '`');
    throw ir::Error(ir::ErrorKind::Argument, concat("TMA cannot copy ", name, ": ", reason...),
                    site);
  };
  const size_t rank = shape.box.size();
  if (rank < 1 || rank > kMostDimensions) refuse("its rank is ", rank, ", not from 1 to 5");
  const uint64_t address = operands[0];
  const auto extents = operands.subspan(1, rank);
  if (address % kGranule) {
    refuse("its address, ", host::hexadecimal(address), ", is not a multiple of 16");
  }

  std::array<uint64_t, kMostDimensions> pitches{};
  std::array<uint32_t, kMostDimensions> box{};
  for (size_t i = 0; i < rank; ++i) {
    box[i] = shape.box[i];
    if (extents[i] < 1 || extents[i] > kLargestExtent) {
      refuse("it has an extent of ", static_cast<int64_t>(extents[i]), ", not from 1 to 2^32");
    }
    if (i == 0) continue;
    const uint64_t pitch = pitches[i - 1] = extents[i] == 1 ? kGranule : operands[rank + i];
    if (pitch % kGranule || pitch >= kPitchLimit) {
      refuse("its pitch of ", static_cast<int64_t>(pitch), " bytes is not ",
             pitch % kGranule ? "a multiple of 16" : "from 0 to 2^40");
    }
  }
  if (const uint64_t row = extents[0] * ir::info(shape.element).bytes;
      shape.stored_to && row % kGranule) {
    refuse("its rows of ", extents[0], " elements take ", row,
           " bytes, not a multiple of 16\na store would overwrite the ", kGranule - row % kGranule,
           " bytes after each row");
  }

  const sim::TensorMapArguments arguments{
      .data_type = tensor_map_type(shape.element),
      .address = address,
      .extents = extents,
      .byte_strides = {pitches.data(), rank - 1},
      .box = {box.data(), rank},
      .swizzle = static_cast<uint32_t>(std::bit_width(shape.swizzle_bytes / 32U)),
      .l2_promotion = kL2Promotion};
  alignas(128) TensorMap map{};
  if (device == kCpu) {
    try {
      map = sim::encode_tensor_map(arguments);
    } catch (const sim::Error& error) {
      refuse(error.what());
    }
    return map;
  }
  const Driver& driver = Driver::get();
  if (!driver.cuTensorMapEncodeTiled) refuse("the CUDA driver is older than version 12");
  constexpr std::array<uint32_t, kMostDimensions> kEveryElement{1, 1, 1, 1, 1};
  const Driver::Result result = driver.cuTensorMapEncodeTiled(
      map.data(), arguments.data_type, rank, address, extents.data(), pitches.data(), box.data(),
      kEveryElement.data(), arguments.interleave, arguments.swizzle, arguments.l2_promotion,
      arguments.out_of_bounds_fill);
  if (result != 0) {
    refuse(driver.describe(result), "\nextents ", tuple_text(extents), ", pitches ",
           tuple_text(arguments.byte_strides), ", box ", tuple_text(shape.box), ", swizzle ",
           shape.swizzle_bytes);
  }
  return map;
}

}  // namespace tegula::runtime
