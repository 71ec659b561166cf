# How weft's libraries, programs and tests are declared. Every option is set per target, so that a
# project which embeds weft keeps its own flags.

if(NOT WEFT_SANITIZE AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=[^ ]*thread")
  set(WEFT_SANITIZE thread)
endif()
if(WEFT_SANITIZE STREQUAL "address")
  set(WEFT_SANITIZER_FLAGS -fsanitize=address,undefined -fno-sanitize-recover=all)
elseif(WEFT_SANITIZE STREQUAL "thread")
  set(WEFT_SANITIZER_FLAGS -fsanitize=thread)
elseif(WEFT_SANITIZE)
  message(FATAL_ERROR "WEFT_SANITIZE is '${WEFT_SANITIZE}'. Use address or thread, or leave it empty.")
endif()

option(WEFT_FUZZ "Build for libFuzzer, which needs Clang" OFF)

include(${CMAKE_CURRENT_LIST_DIR}/lto.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/pgo.cmake)

# Code generation, for weft's own code and for the C sources that it compiles.
function(weft_tune target)
  # A parent project's setting would leave bytecode in the libraries.
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF
                                             INTERPROCEDURAL_OPTIMIZATION_RELWITHDEBINFO OFF)
  target_compile_options(
    ${target}
    # A large frame must not step over a fiber's guard page, and users' frames are on those stacks too.
    # Dumps and profiles find those frames by their frame pointers.
    PUBLIC -fstack-clash-protection -fno-omit-frame-pointer
    # Line tables make profiles and backtraces of a release build readable.
    # A parent project that names no build type still gets an optimised scheduler.
    PRIVATE $<$<CONFIG:Release>:-g1> $<$<CONFIG:>:-O2>)
  weft_guide_by_profile(${target})
  if(WEFT_SANITIZE)
    target_compile_options(${target} PUBLIC ${WEFT_SANITIZER_FLAGS})
    # Optimising doubles the build. Only ThreadSanitizer and the fuzzers win that back as they run.
    if(WEFT_SANITIZE STREQUAL "thread" OR WEFT_FUZZ)
      target_compile_options(${target} PRIVATE -O1)
    endif()
    target_link_options(${target} PUBLIC ${WEFT_SANITIZER_FLAGS})
  endif()
  if(WEFT_FUZZ)
    # How deep a thread's stack has gone means nothing when it runs fibers.
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth)
  endif()
endfunction()

# The language, the warnings and the include root of weft's own code.
function(weft_configure target)
  weft_tune(${target})
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF UNITY_BUILD_BATCH_SIZE 32)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(
    ${target}
    # Reports name a fiber's place as handlers/orphan.cc:30, wherever weft was built.
    PRIVATE -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=
            -Wall
            -Wextra
            -Wpedantic
            -Wconversion
            -Wformat=2
            -Wimplicit-fallthrough
            -Wnon-virtual-dtor
            -Wold-style-cast
            -Woverloaded-virtual
            # Designated initializers leave fields out on purpose.
            -Wno-missing-field-initializers
            -Wno-sign-conversion
            $<$<BOOL:${WEFT_WERROR}>:-Werror>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Later GCCs fixed 12's false reports on `"literal" + std::string` (GCC bug 105329).
    if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
      target_compile_options(${target} PRIVATE -Wno-restrict)
    endif()
    # GCC warns at every fence that ThreadSanitizer does not model it.
    if(WEFT_SANITIZE STREQUAL "thread")
      target_compile_options(${target} PUBLIC -Wno-tsan)
    endif()
  endif()
endfunction()

# For code that no request runs, and for programs that only test. They build much sooner this way.
function(weft_build_quickly target)
  target_compile_options(${target} PRIVATE $<IF:$<CONFIG:Debug>,-O0,-O1>)
endfunction()

# weft_library(NAME SOURCE...)
#
# The static library weft_NAME, also known as weft::NAME. An include/ beside it is its public interface.
function(weft_library name)
  add_library(weft_${name} STATIC ${ARGN})
  add_library(weft::${name} ALIAS weft_${name})
  weft_configure(weft_${name})
  if(IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(weft_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  endif()
endfunction()

# weft_executable(NAME SOURCE...)
#
# The program NAME, at the top of the build directory.
function(weft_executable name)
  add_executable(${name} ${ARGN})
  weft_configure(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

# weft_test(NAME SOURCE... [LIBRARIES LIBRARY...] [TIMEOUT SECONDS] [TUNED] [HAS_DRIVER] [ONE_THREAD])
#
# The GoogleTest program NAME, which CTest runs as one test. WEFT_SOURCE_DIR tells it where its data is.
# A TUNED one is optimised as the weft program is, for faults that only the optimiser brings out.
# One that HAS_DRIVER is run by another test. ThreadSanitizer skips one that has ONE_THREAD.
function(weft_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "TUNED;HAS_DRIVER;ONE_THREAD" TIMEOUT LIBRARIES)
  if(test_ONE_THREAD AND WEFT_SANITIZE STREQUAL "thread")
    return()
  endif()
  if(NOT test_TIMEOUT)
    set(test_TIMEOUT 300)
  endif()
  add_executable(${name} ${test_UNPARSED_ARGUMENTS})
  weft_configure(${name})
  # Optimising GoogleTest's macros doubles the build; the code under test stays optimised.
  if(WEFT_SANITIZE OR NOT test_TUNED)
    target_compile_options(${name} PRIVATE -O0)
    if(TARGET weft_test_headers)
      target_precompile_headers(${name} REUSE_FROM weft_test_headers)
    endif()
  endif()
  target_compile_definitions(${name} PRIVATE WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE ${test_LIBRARIES} GTest::gmock GTest::gtest_main)
  if(NOT test_HAS_DRIVER)
    add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
    set_tests_properties(${name} PROPERTIES TIMEOUT ${test_TIMEOUT})
  endif()
endfunction()
