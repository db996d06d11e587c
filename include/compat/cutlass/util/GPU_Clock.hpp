// Times the work of the default stream.
#pragma once

#include <cuda_runtime.h>

class GPU_Clock {
 public:
  GPU_Clock() {
    cudaEventCreate(&start_);
    cudaEventCreate(&stop_);
    start();
  }
  GPU_Clock(const GPU_Clock&) = delete;
  GPU_Clock& operator=(const GPU_Clock&) = delete;
  ~GPU_Clock() {
    cudaEventDestroy(start_);
    cudaEventDestroy(stop_);
  }

  void start() { cudaEventRecord(start_); }

  /// Waits for the stream.
  float milliseconds() {
    float elapsed = 0;
    cudaEventRecord(stop_);
    cudaEventSynchronize(stop_);
    cudaEventElapsedTime(&elapsed, start_, stop_);
    return elapsed;
  }
  float seconds() { return milliseconds() / 1000; }

 private:
  cudaEvent_t start_ = nullptr;
  cudaEvent_t stop_ = nullptr;
};
