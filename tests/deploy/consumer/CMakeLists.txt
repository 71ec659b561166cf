# A user's project. test_install.py copies it out of the checkout, with examples/hello.cc and loadtest/bank.cc.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(WEFT_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_GIT_URL} GIT_TAG HEAD)
  FetchContent_MakeAvailable(weft)
else()
  find_package(weft 0.1 REQUIRED)
endif()

add_executable(hello hello.cc)
target_link_libraries(hello PRIVATE weft::http)

if(TARGET weft::postgres)
  add_executable(bank bank.cc)
  target_link_libraries(bank PRIVATE weft::app weft::grpc weft::postgres weft::redis)
endif()

# It links nothing of weft's, so its command line shows whether weft changed the project's flags.
file(WRITE ${PROJECT_BINARY_DIR}/bystander.cc "")
add_library(bystander OBJECT ${PROJECT_BINARY_DIR}/bystander.cc)
set_target_properties(bystander PROPERTIES UNITY_BUILD OFF)
