find_package(GTest CONFIG REQUIRED)

# Parsing these is much of each test program's build. Builds that are not in batches do without, since they are there to
# find a missing include.
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  file(CONFIGURE OUTPUT empty.cc CONTENT "")
  add_library(weft_test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cc)
  weft_configure(weft_test_headers)
  target_compile_options(weft_test_headers PRIVATE -O0)
  target_link_libraries(weft_test_headers PRIVATE GTest::gmock)
  target_precompile_headers(weft_test_headers PRIVATE <gmock/gmock.h> <chrono> <filesystem> <fstream> <future> <random>
                            <ranges> <thread>)
endif()

set(directories cgroup log runtime server tls http2 push files client config app data fuzz e2e api)
# These only compile or install, and a sanitized library is not one that users get.
if(NOT WEFT_SANITIZE)
  list(APPEND directories docs package released)
endif()
foreach(directory IN LISTS directories)
  add_subdirectory(${directory})
endforeach()
