target_sources(weft_http PRIVATE backlog.cc callback_host.cc handler_host.cc stream.cc stream_output.cc topic.cc)
