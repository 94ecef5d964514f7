# cmake -S . -B build -DCMAKE_PREFIX_PATH=$HOME/.local && cmake --build build && build/greeter

cmake_minimum_required(VERSION 3.16)
project(greeter LANGUAGES CXX)

find_package(indusagi-mcp 0.1 REQUIRED)

set(LINKAGE shared CACHE STRING "shared or static")

add_executable(greeter greeter.cpp)
target_compile_features(greeter PRIVATE cxx_std_17)
target_link_libraries(greeter PRIVATE indusagi-mcp::${LINKAGE})
