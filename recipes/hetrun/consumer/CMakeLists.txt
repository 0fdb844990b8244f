cmake_minimum_required(VERSION 3.24)
project(consumer LANGUAGES C)

find_package(hetrun 0.2 REQUIRED)
add_executable(consumer consumer.c)
target_link_libraries(consumer PRIVATE hetrun::hetrun)
