cmake_minimum_required(VERSION 3.25)
project(notes LANGUAGES CXX)

if(NOT TARGET weft::app)
  find_package(weft REQUIRED)
endif()
find_package(OpenSSL REQUIRED)

add_executable(notes api.cc auth.cc feed.cc main.cc)
target_link_libraries(notes PRIVATE weft::app weft::postgres OpenSSL::Crypto)
