target_sources(weft_http PRIVATE external_text.cc struct_reader.cc struct_writer.cc)
