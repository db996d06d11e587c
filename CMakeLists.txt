cmake_minimum_required(VERSION 3.25)
project(tegula VERSION 0.1.0 LANGUAGES CXX)

option(TEGULA_PYTHON "Build the compiler and its Python module" ${PROJECT_IS_TOP_LEVEL})
option(TEGULA_TESTS "Build the C++ tests" OFF)
option(TEGULA_WERROR "Treat warnings as errors" OFF)
set(TEGULA_SANITIZE "" CACHE STRING "Build with a sanitizer: address (and undefined), or thread")

add_library(tegula INTERFACE)
add_library(tegula::tegula ALIAS tegula)
target_include_directories(tegula INTERFACE include include/compat)
include(cmake/tegula_standard.cmake)
tegula_select_standard(tegula)

# In the wheel, the Python package's folder is the prefix.
if(PROJECT_IS_TOP_LEVEL)
  set(prefix "")
  if(SKBUILD)
    set(prefix tegula/)
  endif()
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(tegulaConfigVersion.cmake
    COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
  install(DIRECTORY include/ DESTINATION ${prefix}include)
  install(FILES cmake/tegulaConfig.cmake cmake/tegula_standard.cmake
    ${PROJECT_BINARY_DIR}/tegulaConfigVersion.cmake DESTINATION ${prefix}share/cmake/tegula)
endif()

if(NOT TEGULA_PYTHON AND NOT TEGULA_TESTS)
  return()
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "")
endif()
find_package(Threads REQUIRED)
if(TEGULA_SANITIZE MATCHES "^(address|thread)$")
  string(REPLACE "address" "address,undefined,float-cast-overflow" sanitizers ${TEGULA_SANITIZE})
  set(CMAKE_CXX_FLAGS_RELEASE
    "-O1 -g1 -D_GLIBCXX_ASSERTIONS -fsanitize=${sanitizers} -fno-sanitize-recover=all")
elseif(TEGULA_SANITIZE)
  message(FATAL_ERROR "TEGULA_SANITIZE is `${TEGULA_SANITIZE}`; it must be address or thread")
endif()

# Floating-point results are part of the semantics of folding and of the simulator.
add_library(tegula_options INTERFACE)
target_compile_options(tegula_options INTERFACE -ffp-contract=off -Wall -Wextra
  -Wno-missing-field-initializers $<$<BOOL:${TEGULA_WERROR}>:-Werror>)
target_include_directories(tegula_options INTERFACE ${PROJECT_SOURCE_DIR}/src)

# One library per folder of src/, followed by what it may use.
function(tegula_component name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  add_library(tegula_${name} STATIC ${sources})
  target_link_libraries(tegula_${name} PUBLIC tegula_options ${ARGN})
endfunction()

tegula_component(ir tegula)
tegula_component(analysis tegula_ir)
tegula_component(tensor tegula_analysis)
tegula_component(block tegula_tensor)
tegula_component(passes tegula_analysis)
tegula_component(host tegula_ir)
tegula_component(ptx tegula_ir)
tegula_component(sim Threads::Threads)
tegula_component(runtime tegula_block tegula_passes tegula_host tegula_ptx tegula_sim
  ${CMAKE_DL_LIBS})

if(TEGULA_PYTHON)
  add_subdirectory(src/python)
  add_subdirectory(src/cudart)
  # What `import tegula` needs, without the tests.
  add_custom_target(tegula_package DEPENDS _native_stub tegula_cuda)
endif()
if(TEGULA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
