weft_executable(lock_hogs lock_hogs.cc)
target_link_libraries(lock_hogs PRIVATE weft::app)
if(NOT BUILD_TESTING)
  set_target_properties(lock_hogs PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

if(TARGET weft::postgres AND TARGET weft::redis AND TARGET weft::grpc)
  weft_executable(bank bank.cc)
  target_link_libraries(bank PRIVATE weft::app weft::grpc weft::postgres weft::redis)
  if(NOT BUILD_TESTING)
    set_target_properties(bank PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endif()

# loadtest/run builds these when a scenario needs them.
weft_executable(many_routes EXCLUDE_FROM_ALL many_routes.cc)
target_link_libraries(many_routes PRIVATE weft::app)

if(TARGET weft::grpc)
  weft_executable(features EXCLUDE_FROM_ALL features.cc)
  target_link_libraries(features PRIVATE weft::app weft::grpc)
endif()

find_package(benchmark QUIET)
if(benchmark_FOUND)
  weft_executable(runtime_benchmarks EXCLUDE_FROM_ALL runtime_benchmarks.cc)
  target_link_libraries(runtime_benchmarks PRIVATE weft::runtime benchmark::benchmark)
endif()
