// Hopper's pipelines.
#pragma once

#include "cutlass/arch/barrier.h"
#include "tegula/device/pipeline.hpp"

namespace cutlass {
using tegula::BarrierStatus, tegula::ConsumerToken, tegula::ProducerToken;
using tegula::make_producer_start_state, tegula::PipelineState;
using tegula::PipelineAsync, tegula::PipelineTmaAsync, tegula::PipelineTmaStore;
}  // namespace cutlass
