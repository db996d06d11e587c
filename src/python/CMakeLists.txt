find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_native NB_STATIC NB_SUPPRESS_WARNINGS NOSTRIP ${sources})
target_link_libraries(_native PRIVATE tegula_runtime)
# See calls_into_python.cpp.
foreach(function Call GetAttr Vectorcall VectorcallMethod)
  target_link_options(_native PRIVATE LINKER:--wrap=PyObject_${function})
endforeach()
# nanobind optimises for size, but every launch goes through these.
set_source_files_properties(arguments.cpp block_arguments.cpp block_dispatch.cpp caller.cpp
  dispatch.cpp effects.cpp frameworks.cpp parameters.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)

if(SKBUILD)
  set(package ${CMAKE_CURRENT_BINARY_DIR})
  install(TARGETS _native LIBRARY DESTINATION tegula)
  install(FILES ${package}/_native.pyi DESTINATION tegula)
else()
  # A development build lands in the source tree, where PYTHONPATH=python finds it.
  set(package ${PROJECT_SOURCE_DIR}/python/tegula)
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
endif()
if(TEGULA_SANITIZE)
  # Writing the stub would import the module into a Python that lacks the sanitizer's runtime.
  add_custom_target(_native_stub ALL DEPENDS _native)
  return()
endif()
nanobind_add_stub(generated_stub MODULE _native OUTPUT generated.pyi
  PYTHON_PATH $<TARGET_FILE_DIR:_native> DEPENDS _native INCLUDE_PRIVATE)
add_custom_command(OUTPUT ${package}/_native.pyi DEPENDS generated_stub generated.pyi
  COMMAND ${CMAKE_COMMAND} -DFROM=generated.pyi -DTO=${package}/_native.pyi
          -P ${CMAKE_CURRENT_SOURCE_DIR}/loosen_stub.cmake)
add_custom_target(_native_stub ALL DEPENDS ${package}/_native.pyi)
