cmake_minimum_required(VERSION 3.25)
project(starter LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Line tables let profiles, fiber dumps and crash reports name your source lines.
add_compile_options($<$<CONFIG:Release>:-g1>)

if(NOT TARGET weft::app)
  find_package(weft 0.1 REQUIRED)
endif()

# A library, so that the program and the test share one compilation.
add_library(starter_routes STATIC routes.cc)
target_link_libraries(starter_routes PUBLIC weft::http)

add_executable(starter main.cc)
target_link_libraries(starter PRIVATE starter_routes weft::app)

enable_testing()
add_executable(starter_test routes_test.cc)
target_link_libraries(starter_test PRIVATE starter_routes)
add_test(NAME starter_test COMMAND starter_test)
