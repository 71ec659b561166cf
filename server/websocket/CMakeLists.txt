target_sources(weft_http PRIVATE departure.cc frame.cc frame_reader.cc handshake.cc socket_stream.cc websocket.cc)
