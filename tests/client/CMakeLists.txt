weft_test(client_test client_test.cc proxy_test.cc retry_test.cc LIBRARIES weft::http)

# It replaces getaddrinfo, and changes the environment.
weft_test(dial_test dial_test.cc forward_proxy_test.cc LIBRARIES weft::http OpenSSL::SSL ${CMAKE_DL_LIBS})
