target_sources(weft_http PRIVATE event_format.cc event_stream.cc)
