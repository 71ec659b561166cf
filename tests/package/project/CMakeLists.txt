# A user's project, which test_package.py builds against the installed package.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

find_package(weft 0.1 REQUIRED)
add_executable(user main.cc)
target_link_libraries(user PRIVATE weft::app)

add_executable(service service.cc)
target_link_libraries(service PRIVATE weft::http nlohmann_json::nlohmann_json)

add_executable(planted EXCLUDE_FROM_ALL planted.cc)
target_link_libraries(planted PRIVATE weft::http)
