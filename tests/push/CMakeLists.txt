weft_test(push_test departure_test.cc event_stream_test.cc frame_reader_test.cc hibernation_test.cc promises_test.cc websocket_test.cc
          LIBRARIES weft::http weft_http2_client Boost::context)
