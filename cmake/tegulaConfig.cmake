# Defines tegula::tegula for find_package. It is installed in share/cmake/tegula, beside include.
if(NOT TARGET tegula::tegula)
  get_filename_component(_tegula_include "${CMAKE_CURRENT_LIST_DIR}/../../../include" ABSOLUTE)
  add_library(tegula::tegula INTERFACE IMPORTED)
  target_include_directories(tegula::tegula INTERFACE
    "${_tegula_include}" "${_tegula_include}/compat")
  include("${CMAKE_CURRENT_LIST_DIR}/tegula_standard.cmake")
  tegula_select_standard(tegula::tegula)
  unset(_tegula_include)
endif()
