cmake_minimum_required(VERSION 3.24)
project(hetsolve VERSION 0.2.0 LANGUAGES CXX
  DESCRIPTION "BiCGStab, CG and GMRES for sparse matrices on CPUs, CUDA GPUs and MPI ranks")

find_package(hetrun 0.2 REQUIRED)
find_package(ZLIB REQUIRED)

option(HETSOLVE_CUDA "Solve on CUDA GPUs" ${hetrun_CUDA})
option(HETSOLVE_MPI "Spread the rows over MPI ranks" ${hetrun_MPI})
option(HETSOLVE_FORTRAN "Install hetsolve.mod as well as its source" OFF)
foreach(feature CUDA MPI)
  if(HETSOLVE_${feature} AND NOT hetrun_${feature})
    message(FATAL_ERROR "HETSOLVE_${feature} needs a hetrun built with HETRUN_${feature}=ON")
  endif()
endforeach()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(NOT DEFINED CMAKE_INSTALL_RPATH)
  set(CMAKE_INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
endif()

add_compile_definitions(HETSOLVE_VERSION="${PROJECT_VERSION}"
  HETSOLVE_WITH_CUDA=$<BOOL:${HETSOLVE_CUDA}> HETSOLVE_WITH_MPI=$<BOOL:${HETSOLVE_MPI}>)
# By default icpx assumes that there are no NaNs, and the solver has to see them.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,IntelLLVM>:-fp-model=precise>)
add_link_options($<$<LINK_LANG_AND_ID:CXX,IntelLLVM>:-fp-model=precise>)

if(HETSOLVE_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES ${hetrun_CUDA_ARCHITECTURES})
  endif()
  # CMake would link a static CUDA runtime. We must share hetrun's, so it is named below instead.
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  if(NOT CUDAToolkit_VERSION_MAJOR EQUAL hetrun_CUDA_VERSION_MAJOR)
    message(FATAL_ERROR
      "hetrun was built with CUDA ${hetrun_CUDA_VERSION_MAJOR}, but this is ${CUDAToolkit_VERSION}")
  endif()
endif()

add_library(hetsolve SHARED lib/api.cpp lib/basis.cpp lib/factors.cpp lib/matching.cpp
  lib/matrix.cpp lib/solver.cpp lib/verdict.cpp)
target_include_directories(hetsolve PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(hetsolve PRIVATE hetrun::hetrun)
target_link_options(hetsolve PRIVATE
  "LINKER:--version-script=${PROJECT_SOURCE_DIR}/lib/hetsolve.map")
set_target_properties(hetsolve PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
  LINK_DEPENDS "${PROJECT_SOURCE_DIR}/lib/hetsolve.map")
if(HETSOLVE_CUDA)
  target_sources(hetsolve PRIVATE lib/kernels.cu)
  target_link_libraries(hetsolve PRIVATE CUDA::cudart)
endif()

add_executable(hetsolve-command tool/input.cpp tool/lines.cpp tool/main.cpp tool/market.cpp)
target_include_directories(hetsolve-command PRIVATE lib)
target_link_libraries(hetsolve-command PRIVATE hetsolve hetrun::hetrun ZLIB::ZLIB)
set_target_properties(hetsolve-command PROPERTIES OUTPUT_NAME hetsolve)

if(HETSOLVE_FORTRAN)
  enable_language(Fortran)
  add_library(hetsolve-module OBJECT fortran/hetsolve.f90)
  set_target_properties(hetsolve-module PROPERTIES Fortran_MODULE_DIRECTORY modules)
  install(FILES "${PROJECT_BINARY_DIR}/modules/hetsolve.mod" TYPE INCLUDE)
endif()

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hetsolve)
file(RELATIVE_PATH pc_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
string(REGEX REPLACE "/$" "" pc_to_prefix "${pc_to_prefix}")
configure_file(cmake/hetsolve.pc.in hetsolve.pc @ONLY)
configure_file(cmake/hetsolveConfig.cmake.in hetsolveConfig.cmake @ONLY)
write_basic_package_version_file(hetsolveConfigVersion.cmake COMPATIBILITY SameMajorVersion)

install(TARGETS hetsolve EXPORT hetsolveTargets)
install(TARGETS hetsolve-command)
install(EXPORT hetsolveTargets NAMESPACE hetsolve:: DESTINATION ${config_dir})
install(FILES include/hetsolve.h fortran/hetsolve.f90 TYPE INCLUDE)
install(FILES "${PROJECT_BINARY_DIR}/hetsolve.pc" DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES "${PROJECT_BINARY_DIR}/hetsolveConfig.cmake"
  "${PROJECT_BINARY_DIR}/hetsolveConfigVersion.cmake" DESTINATION ${config_dir})
