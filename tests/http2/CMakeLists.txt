add_library(weft_http2_client STATIC client.cc)
weft_configure(weft_http2_client)
target_link_libraries(weft_http2_client PUBLIC weft::runtime weft_nghttp2)

weft_test(http2_test connection_test.cc grpc_test.cc session_memory_test.cc stream_test.cc
          LIBRARIES weft::grpc weft_http2_client Boost::context)

# Runs the configure check on headers that declare only the given functions, and expects a message.
function(weft_nghttp2_check_test name version expected)
  set(include ${CMAKE_CURRENT_BINARY_DIR}/${name})
  list(JOIN ARGN "();\n" declarations)
  file(WRITE ${include}/nghttp2/nghttp2.h "${declarations}();\n")
  file(WRITE ${include}/nghttp2/nghttp2ver.h "#define NGHTTP2_VERSION \"${version}\"\n")
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -DWEFT_nghttp2_INCLUDE=${include} -P
                                ${PROJECT_SOURCE_DIR}/server/http2/check_nghttp2.cmake)
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION ${expected})
endfunction()

set(limits nghttp2_option_set_max_continuations nghttp2_option_set_stream_reset_rate_limit)
set(priorities nghttp2_session_change_extpri_stream_priority)
weft_nghttp2_check_test(nghttp2_without_limits 1.52.0 "Error.*max_continuations" ${priorities})
weft_nghttp2_check_test(nghttp2_without_priorities 1.43.0 "Error.*${priorities}" ${limits})
weft_nghttp2_check_test(nghttp2_with_connection_errors 1.68.1 "Warning.*malformed" ${limits} ${priorities})
