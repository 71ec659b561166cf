// demo.Echo on grpc-go.
//
// Usage: grpc_go HOST:PORT
package main

import (
	"context"
	"io"
	"log"
	"net"
	"os"

	"github.com/golang/protobuf/ptypes/wrappers"
	"google.golang.org/grpc"
)

func say(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	text := new(wrappers.StringValue)
	return text, decode(text)
}

func chat(_ any, stream grpc.ServerStream) (err error) {
	for err == nil {
		text := new(wrappers.StringValue)
		if err = stream.RecvMsg(text); err == nil {
			err = stream.SendMsg(text)
		}
	}
	if err == io.EOF {
		return nil
	}
	return err
}

func main() {
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "demo.Echo",
		Methods:     []grpc.MethodDesc{{MethodName: "Say", Handler: say}},
		Streams:     []grpc.StreamDesc{{StreamName: "Chat", Handler: chat, ServerStreams: true, ClientStreams: true}},
	}, nil)
	log.Fatal(server.Serve(listener))
}
