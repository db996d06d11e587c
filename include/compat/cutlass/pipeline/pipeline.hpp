// All pipelines.
#pragma once

#include "cutlass/pipeline/sm90_pipeline.hpp"
