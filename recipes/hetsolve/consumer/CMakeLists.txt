cmake_minimum_required(VERSION 3.24)
project(consumers LANGUAGES C CXX Fortran)

find_package(hetsolve 0.2 REQUIRED)

add_executable(c consumer.c)
target_link_libraries(c PRIVATE hetsolve::hetsolve)

add_executable(cxx consumer.cpp)
target_link_libraries(cxx PRIVATE hetsolve::hetsolve)

add_executable(fortran consumer.f90)
target_link_libraries(fortran PRIVATE hetsolve::fortran)
