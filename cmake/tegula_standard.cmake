# Makes the users of `target` build as C++20. CMake knows that nvcc can only from 3.25.2 on.
function(tegula_select_standard target)
  target_compile_features(${target} INTERFACE cxx_std_20)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)
    target_compile_options(${target} INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
  else()
    target_compile_features(${target} INTERFACE cuda_std_20)
  endif()
endfunction()
