// weft's HTTP server and client, and the runtime under them. <weft/http/api.h>, <weft/http/json.h> and
// <weft/http/testing.h> are apart.
#pragma once

#include <weft/http/broadcast.h>
#include <weft/http/client.h>
#include <weft/http/event_stream.h>
#include <weft/http/files.h>
#include <weft/http/message.h>
#include <weft/http/middleware.h>
#include <weft/http/multipart.h>
#include <weft/http/proxy.h>
#include <weft/http/router.h>
#include <weft/http/server.h>
#include <weft/http/url.h>
#include <weft/http/websocket.h>
#include <weft/weft.h>
