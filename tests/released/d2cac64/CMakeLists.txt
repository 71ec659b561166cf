# A user's project, written for weft d2cac64. It builds inside weft's tree or against an installed package.
cmake_minimum_required(VERSION 3.25)
project(released_d2cac64 LANGUAGES CXX)

if(NOT TARGET weft::app)
  find_package(weft 0.1 REQUIRED)
endif()
find_package(nlohmann_json REQUIRED)

function(program name)
  add_executable(${name}_d2cac64 ${ARGN})
  set_target_properties(${name}_d2cac64 PROPERTIES OUTPUT_NAME ${name} UNITY_BUILD OFF)
  target_link_libraries(${name}_d2cac64 PRIVATE weft::app nlohmann_json::nlohmann_json)
endfunction()

program(api api/names.cc)
program(uploads examples/uploads.cc)
program(starter examples/starter/main.cc examples/starter/routes.cc)
program(starter_test examples/starter/routes_test.cc examples/starter/routes.cc)

# These are not whole programs. They compile in one batch, which saves time.
file(GLOB snippets snippets/*.cc)
add_library(snippets_d2cac64 OBJECT ${snippets})
set_target_properties(snippets_d2cac64 PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(snippets_d2cac64 PRIVATE weft::http nlohmann_json::nlohmann_json)
