target_sources(weft_http PRIVATE content.cc decoder.cc form.cc json_body.cc multipart.cc multipart_parser.cc
                                 multipart_reader.cc parameters.cc quoted_printable.cc)
