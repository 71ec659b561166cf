weft_library(
  app
  app.cc
  check.cc
  health.cc
  limits.cc
  options.cc
  sched_trace.cc
  service.cc
  settings.cc
  version.cc)
target_link_libraries(
  weft_app
  PUBLIC weft::http
  PRIVATE weft::cgroup weft::config Boost::context fmt::fmt nlohmann_json::nlohmann_json OpenSSL::SSL weft_llhttp
          weft_nghttp2)
target_compile_definitions(
  weft_app
  PRIVATE WEFT_VERSION="${PROJECT_VERSION}"
          WEFT_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
          WEFT_CLI11_VERSION="${CLI11_VERSION}"
          WEFT_JSON_VERSION="${nlohmann_json_VERSION}"
          WEFT_TOML_VERSION="${tomlplusplus_VERSION}")
target_include_directories(weft_app SYSTEM PRIVATE ${WEFT_PROTOZERO_DIR})
weft_build_quickly(weft_app)

weft_executable(weft demo.cc experiments.cc main.cc)
target_link_libraries(weft PRIVATE weft::app weft::cgroup weft::handlers Boost::context nlohmann_json::nlohmann_json)
weft_optimise_program(weft weft_http weft_runtime weft_llhttp)
target_compile_definitions(weft PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
