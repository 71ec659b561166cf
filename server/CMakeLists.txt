weft_library(http server.cc server_census.cc server_options.cc server_state.cc)
target_link_libraries(weft_http PUBLIC weft::runtime PRIVATE weft::cgroup weft_llhttp Boost::context fmt::fmt
                                                     OpenSSL::SSL weft_nghttp2 simdjson::simdjson weft_wslay weft_zstd ZLIB::ZLIB)
target_include_directories(weft_http SYSTEM PRIVATE ${WEFT_PROTOZERO_DIR})
weft_optimise_library(weft_http)

foreach(directory message metrics compression forms json tls transport pipeline http1 http2 streaming client files websocket
                  sse broadcast proxy otlp middleware api testing admin)
  add_subdirectory(${directory})
endforeach()
if(TARGET weft_protobuf)
  add_subdirectory(grpc)
endif()
