weft_library(grpc call_counters.cc health.cc message_stream.cc method.cc reflection.cc service.cc)
target_link_libraries(weft_grpc PUBLIC weft::http weft_protobuf PRIVATE Boost::context fmt::fmt)
target_include_directories(weft_grpc SYSTEM PRIVATE ${WEFT_PROTOZERO_DIR})
