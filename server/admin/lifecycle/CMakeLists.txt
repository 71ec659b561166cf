target_sources(weft_http PRIVATE abandon.cc crashes.cc descriptor_limit.cc drain.cc dump_signals.cc serve.cc stop_signals.cc)
