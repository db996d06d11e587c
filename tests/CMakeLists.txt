find_package(GTest REQUIRED)

# One program per folder, linked against the part of the tree that it mirrors.
function(tegula_test name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(sources)
    add_executable(test_${name} ${sources})
    target_compile_options(test_${name} PRIVATE -O0)
    target_include_directories(test_${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(test_${name} PRIVATE tegula_options ${ARGN} GTest::gmock_main)
    add_test(NAME ${name} COMMAND test_${name} --gtest_brief=1)
  endif()
endfunction()

tegula_test(layout tegula)
tegula_test(atoms tegula)
tegula_test(cpp tegula)
tegula_test(iterators tegula)
tegula_test(ir tegula_ir)
tegula_test(analysis tegula_analysis)
tegula_test(passes tegula_passes tegula_host)
tegula_test(sim tegula_sim)

# fuzz/run.sh links the fuzzer. Its target is compiled here too, for the linter's sake.
add_library(fuzz_target OBJECT fuzz/load_module.cpp)
target_link_libraries(fuzz_target PRIVATE tegula_options)
