cmake_minimum_required(VERSION 3.24)
project(hetrun VERSION 0.2.0 LANGUAGES C CXX
  DESCRIPTION "A small task runtime for CPUs, CUDA GPUs and MPI ranks")

option(HETRUN_CUDA "Run tasks on CUDA GPUs" OFF)
option(HETRUN_MPI "Exchange buffers between MPI ranks" OFF)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(NOT DEFINED CMAKE_INSTALL_RPATH)
  set(CMAKE_INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
endif()

find_package(Threads REQUIRED)

add_library(hetrun SHARED lib/api.cpp lib/runtime.cpp lib/workers.cpp)
target_include_directories(hetrun PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(hetrun PRIVATE Threads::Threads)
target_link_options(hetrun PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/lib/hetrun.map")
set_target_properties(hetrun PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
  LINK_DEPENDS "${PROJECT_SOURCE_DIR}/lib/hetrun.map")

add_executable(hetrun-info tools/info.c tools/self_test.c)
target_link_libraries(hetrun-info PRIVATE hetrun)

if(HETRUN_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  endif()
  # CMake would link a static CUDA runtime. Tasks must share ours, so it is named below instead.
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)
  enable_language(CUDA)
  find_package(CUDAToolkit 12 REQUIRED)
  set_target_properties(hetrun hetrun-info PROPERTIES
    CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}" CUDA_RUNTIME_LIBRARY None)

  target_sources(hetrun PRIVATE lib/device_cuda.cpp lib/probe.cu)
  target_include_directories(hetrun SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(hetrun PRIVATE CUDA::cudart)

  target_sources(hetrun-info PRIVATE tools/self_test_axpy.cu)
  target_compile_definitions(hetrun-info PRIVATE HETRUN_WITH_CUDA)
  target_link_libraries(hetrun-info PRIVATE CUDA::cudart)
  set_target_properties(hetrun-info PROPERTIES LINKER_LANGUAGE CXX)

  set(cuda_version ${CUDAToolkit_VERSION_MAJOR}.${CUDAToolkit_VERSION_MINOR})
  list(JOIN CMAKE_CUDA_ARCHITECTURES " " cuda_architectures)
else()
  target_sources(hetrun PRIVATE lib/device_none.cpp)
  set(cuda_version none)
  set(cuda_architectures none)
endif()

if(HETRUN_MPI)
  find_package(MPI 3 REQUIRED COMPONENTS C)
  target_sources(hetrun PRIVATE lib/network_mpi.cpp)
  target_compile_definitions(hetrun PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(hetrun PRIVATE MPI::MPI_C)
else()
  target_sources(hetrun PRIVATE lib/network_none.cpp)
endif()

target_compile_definitions(hetrun PRIVATE
  HETRUN_VERSION="${PROJECT_VERSION}"
  HETRUN_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
  HETRUN_CUDA_VERSION="${cuda_version}"
  HETRUN_CUDA_ARCHITECTURES="${cuda_architectures}")

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hetrun)
file(RELATIVE_PATH pc_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
string(REGEX REPLACE "/$" "" pc_to_prefix "${pc_to_prefix}")
configure_file(cmake/hetrun.pc.in hetrun.pc @ONLY)
configure_file(cmake/hetrunConfig.cmake.in hetrunConfig.cmake @ONLY)
write_basic_package_version_file(hetrunConfigVersion.cmake COMPATIBILITY SameMajorVersion)

install(TARGETS hetrun EXPORT hetrunTargets)
install(TARGETS hetrun-info)
install(EXPORT hetrunTargets NAMESPACE hetrun:: DESTINATION ${config_dir})
install(FILES include/hetrun.h fortran/hetrun.f90 TYPE INCLUDE)
install(FILES "${PROJECT_BINARY_DIR}/hetrun.pc" DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES "${PROJECT_BINARY_DIR}/hetrunConfig.cmake"
  "${PROJECT_BINARY_DIR}/hetrunConfigVersion.cmake" DESTINATION ${config_dir})
