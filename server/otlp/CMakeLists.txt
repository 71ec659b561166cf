target_sources(weft_http PRIVATE collector.cc encoding.cc exporter.cc settings.cc)
