cmake_minimum_required(VERSION 3.25)
project(export_example LANGUAGES C CXX)

set(KERNEL_TARGET sm_80 CACHE STRING "The oldest GPU to serve: sm_80, sm_86, sm_89 or sm_90a")
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)

# Python runs only here. The files could just as well be made once, and checked in.
set(folder ${CMAKE_CURRENT_BINARY_DIR}/exported)
set(exported ${folder}/scale.c ${folder}/scale.h ${folder}/sum_rows.c ${folder}/sum_rows.h)
add_custom_command(OUTPUT ${exported} DEPENDS kernels.py VERBATIM
  COMMAND Python::Interpreter -m tegula export ${CMAKE_CURRENT_SOURCE_DIR}/kernels.py
          --output ${folder} --target ${KERNEL_TARGET})

add_library(kernels STATIC ${exported})
target_include_directories(kernels PUBLIC ${folder})
target_link_libraries(kernels PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)

# The kernels need nothing of the toolkit. The program uses its runtime, for memory.
find_package(CUDAToolkit REQUIRED)
add_executable(example main.cpp)
target_compile_features(example PRIVATE cxx_std_17)
target_link_libraries(example PRIVATE kernels CUDA::cudart)
