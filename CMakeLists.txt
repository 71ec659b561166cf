cmake_minimum_required(VERSION 3.25)

project(
  weft
  VERSION 0.1.0
  DESCRIPTION "An HTTP server on an M:N fiber scheduler"
  LANGUAGES C CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "weft runs on Linux only. Elsewhere, build it in a container.")
endif()

option(WEFT_WERROR "Treat compiler warnings as errors" OFF)
option(WEFT_LTO "Optimise each library across its source files, except in Debug builds" ON)
set(WEFT_SANITIZE "" CACHE STRING "Build with a sanitizer: address (includes undefined) or thread")

# Inside another project weft leaves every global setting alone.
if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests and examples" ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
    # Most of a file's compile time goes on standard headers, so batches build in a third of the time.
    set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile sources in batches")
  endif()
  include(cmake/ccache.cmake)
endif()

include(cmake/targets.cmake)
include(cmake/dependencies.cmake)

foreach(directory runtime server data config app handlers)
  add_subdirectory(${directory})
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(loadtest)
  include(cmake/install.cmake)
else()
  # The parent builds only what it links.
  set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
endif()

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
