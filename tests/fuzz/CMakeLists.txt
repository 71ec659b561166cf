set(subjects
    cgroup.cc
    client.cc
    form.cc
    grpc.cc
    http1.cc
    http2.cc
    json.cc
    live_server.cc
    message_model.cc
    multipart.cc
    ranges.cc
    routing.cc
    settings.cc
    subject.cc)
set(libraries weft::grpc weft::cgroup weft::config fmt::fmt weft_llhttp weft_nghttp2)

if(WEFT_FUZZ)
  weft_executable(fuzzer fuzzer.cc ${subjects})
  target_link_libraries(fuzzer PRIVATE ${libraries})
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  weft_test(property_test property_test.cc ${subjects} LIBRARIES ${libraries})
endif()
