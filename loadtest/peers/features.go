// The HTTP routes of loadtest/features.cc, with Go's standard library and OpenTelemetry's SDK.
//
// Usage: features HOST:PORT [--access-log | --otlp-endpoint URL]
package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"path"
	"strconv"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
)

type order struct {
	Customer int64 `json:"customer"`
	Lines    []struct {
		Product string  `json:"product"`
		Count   uint16  `json:"count"`
		Price   float32 `json:"price"`
	} `json:"lines"`
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func count(r *http.Request) int { return must(strconv.Atoi(path.Base(r.URL.Path))) }

func addRoutes() {
	http.HandleFunc("/multipart", func(w http.ResponseWriter, r *http.Request) {
		parts, total := must(r.MultipartReader()), int64(0)
		for part, err := parts.NextPart(); err != io.EOF; part, err = parts.NextPart() {
			total += must(io.Copy(io.Discard, must(part, err)))
		}
		io.WriteString(w, strconv.FormatInt(total, 10))
	})
	http.HandleFunc("/form", func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(w, r.FormValue("first")+r.FormValue("middle")+r.FormValue("last"))
	})
	piece := bytes.Repeat([]byte("x"), 1000)
	http.HandleFunc("/pieces/", func(w http.ResponseWriter, r *http.Request) {
		for left := count(r); left > 0; left-- {
			w.Write(piece)
		}
	})
	http.HandleFunc("/whole/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(1000*count(r)))
		w.Write(bytes.Repeat([]byte("x"), 1000*count(r)))
	})
	encoders := sync.Pool{New: func() any { return must(gzip.NewWriterLevel(nil, 4)) }} // weft's level.
	http.HandleFunc("/compressed/echo", func(w http.ResponseWriter, r *http.Request) {
		body, encoder := must(io.ReadAll(r.Body)), encoders.Get().(*gzip.Writer)
		defer encoders.Put(encoder)
		w.Header().Set("Content-Encoding", "gzip")
		encoder.Reset(w)
		encoder.Write(body)
		encoder.Close()
	})
	client := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	http.HandleFunc("/call", func(w http.ResponseWriter, r *http.Request) {
		answer := must(client.Get(r.URL.Query().Get("url")))
		defer answer.Body.Close()
		io.WriteString(w, strconv.Itoa(len(must(io.ReadAll(answer.Body)))))
	})
	http.HandleFunc("/orders", func(w http.ResponseWriter, r *http.Request) {
		var o order
		must(0, json.NewDecoder(r.Body).Decode(&o))
		w.Write(must(json.Marshal(o)))
	})
}

func logged(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	http.DefaultServeMux.ServeHTTP(w, r)
	slog.Info("request", "method", r.Method, "path", r.URL.Path, "status", 200, "duration", time.Since(start),
		"client", r.RemoteAddr)
}

// Debian 12 has no OTLP exporter, so these spans are batched but neither encoded nor sent.
func traced() http.HandlerFunc {
	tracer := sdk.NewTracerProvider(sdk.WithBatcher(tracetest.NewNoopExporter())).Tracer("features")
	return func(w http.ResponseWriter, r *http.Request) {
		within, span := tracer.Start(r.Context(), r.Method)
		defer span.End()
		http.DefaultServeMux.ServeHTTP(w, r.WithContext(within))
		span.SetAttributes(attribute.String("http.request.method", r.Method), attribute.String("url.path", r.URL.Path),
			attribute.String("client.address", r.RemoteAddr), attribute.Int("http.response.status_code", 200))
	}
}

func main() {
	addRoutes()
	var handler http.Handler
	if len(os.Args) > 2 {
		handler = map[string]http.HandlerFunc{"--access-log": logged, "--otlp-endpoint": traced()}[os.Args[2]]
	}
	log.Fatal(http.ListenAndServe(os.Args[1], handler))
}
