target_sources(weft_http PRIVATE backend.cc departure.cc frame.cc frame_reader.cc handshake.cc hibernating_socket.cc session.cc websocket.cc)
