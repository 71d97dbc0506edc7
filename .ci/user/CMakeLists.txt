# A user's project. The CI copies the examples beside this file.
cmake_minimum_required(VERSION 3.16)
project(user C CXX)
find_package(ringq 0.1 REQUIRED)

foreach(suffix "" _static)
  add_executable(hello${suffix} hello.c)
  target_link_libraries(hello${suffix} ringq::ringq${suffix})
  add_executable(logger${suffix} logger.cpp)
  target_link_libraries(logger${suffix} ringq::ffrt${suffix})
endforeach()
