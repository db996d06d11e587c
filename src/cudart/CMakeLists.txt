# The stand-ins have the file names and the symbol version of NVIDIA's libraries.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/driver_library.cpp$")
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

add_library(tegula_cudart SHARED ${sources})
target_link_libraries(tegula_cudart PRIVATE tegula_sim)
target_link_options(tegula_cudart PRIVATE
  LINKER:--version-script=${exports} LINKER:-Bsymbolic LINKER:-z,nodelete)
set_target_properties(tegula_cudart PROPERTIES
  OUTPUT_NAME cudart SUFFIX .so.13 LINK_DEPENDS ${exports})

add_library(tegula_cuda SHARED driver_library.cpp)
target_link_libraries(tegula_cuda PRIVATE tegula_cudart)
target_link_options(tegula_cuda PRIVATE LINKER:--no-as-needed)
set_target_properties(tegula_cuda PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)

if(SKBUILD)
  install(TARGETS tegula_cudart tegula_cuda LIBRARY DESTINATION tegula/_stand_in)
else()
  set_target_properties(tegula_cudart tegula_cuda PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/python/tegula/_stand_in)
endif()
