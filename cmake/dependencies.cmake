# Finds the libraries that weft is built on; scripts/setup installs them. Link to:
#
#   Boost::context  CLI11::CLI11  fmt::fmt  nlohmann_json::nlohmann_json  prometheus-cpp::core
#   Threads::Threads  tomlplusplus::tomlplusplus  weft_llhttp  OpenSSL::SSL  simdjson::simdjson
#   weft_allocator  weft_nghttp2  weft_wslay  weft_zstd  ZLIB::ZLIB

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

# Linked statically, a context switch is a direct call instead of one through the PLT.
if(NOT TARGET Boost::context)
  find_library(WEFT_BOOST_CONTEXT_ARCHIVE libboost_context.a)
  if(WEFT_BOOST_CONTEXT_ARCHIVE AND NOT DEFINED Boost_USE_STATIC_LIBS)
    set(Boost_USE_STATIC_LIBS ON)
  endif()
  find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)
endif()

find_package(CLI11 2.1 CONFIG REQUIRED)
find_package(fmt 9 CONFIG REQUIRED)
find_package(nlohmann_json 3.11 CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(simdjson CONFIG REQUIRED)
find_package(tomlplusplus 3.3 CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
# It is headers only, and has no CMake package.
find_path(WEFT_PROTOZERO_DIR protozero/pbf_writer.hpp REQUIRED)

include(${CMAKE_CURRENT_LIST_DIR}/allocator.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/backtrace.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/framing.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/optional.cmake)

include(${CMAKE_CURRENT_LIST_DIR}/fetch.cmake)

include(${CMAKE_CURRENT_LIST_DIR}/prometheus.cmake)
if(NOT TARGET prometheus-cpp::core)
  weft_fetch_prometheus()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/llhttp.cmake)
