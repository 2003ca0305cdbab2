cmake_minimum_required(VERSION 3.18)
project(sum C CXX)

include(CheckFunctionExists)
include(CheckTypeSize)
check_function_exists(no_such_function HAVE_NO_SUCH_FUNCTION)
check_type_size(long LONG)
message(STATUS "pointers have ${CMAKE_SIZEOF_VOID_P} bytes, long has ${LONG}, "
               "and the libraries are in ${CMAKE_LIBRARY_ARCHITECTURE}")

add_library(numbers STATIC numbers.c)
add_executable(sum sum.cpp)
target_link_libraries(sum numbers)
