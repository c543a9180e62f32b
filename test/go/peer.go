// A provider or a consumer of Census on dubbo-go, which sets only its name and its registry.
//
//	peer provider REGISTRY SERVICE   serves, with the label "go", until its input ends
//	peer consumer REGISTRY SERVICE   answers each line of input with the outcome of one call
//
// SERVICE is the name that Go's generator would put in the stubs: that of the .proto file.
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"syscall"

	"dubbo.apache.org/dubbo-go/v3"
	"dubbo.apache.org/dubbo-go/v3/client"
	"dubbo.apache.org/dubbo-go/v3/common"
	"dubbo.apache.org/dubbo-go/v3/common/constant"
	"dubbo.apache.org/dubbo-go/v3/protocol/triple/triple_protocol"
	"dubbo.apache.org/dubbo-go/v3/registry"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	// What the defaults need of the package "imports", which takes much longer to build.
	_ "dubbo.apache.org/dubbo-go/v3/cluster/cluster/failover"
	_ "dubbo.apache.org/dubbo-go/v3/cluster/cluster/zoneaware"
	_ "dubbo.apache.org/dubbo-go/v3/cluster/loadbalance/random"
	_ "dubbo.apache.org/dubbo-go/v3/filter/accesslog"
	_ "dubbo.apache.org/dubbo-go/v3/filter/echo"
	_ "dubbo.apache.org/dubbo-go/v3/filter/exec_limit"
	_ "dubbo.apache.org/dubbo-go/v3/filter/generic"
	_ "dubbo.apache.org/dubbo-go/v3/filter/graceful_shutdown"
	_ "dubbo.apache.org/dubbo-go/v3/filter/token"
	_ "dubbo.apache.org/dubbo-go/v3/filter/tps"
	_ "dubbo.apache.org/dubbo-go/v3/metadata/mapping/metadata"
	_ "dubbo.apache.org/dubbo-go/v3/metadata/report/nacos"
	_ "dubbo.apache.org/dubbo-go/v3/metadata/report/zookeeper"
	_ "dubbo.apache.org/dubbo-go/v3/protocol/dubbo"
	_ "dubbo.apache.org/dubbo-go/v3/protocol/triple"
	_ "dubbo.apache.org/dubbo-go/v3/proxy/proxy_factory"
	_ "dubbo.apache.org/dubbo-go/v3/registry/directory"
	_ "dubbo.apache.org/dubbo-go/v3/registry/nacos"
	_ "dubbo.apache.org/dubbo-go/v3/registry/protocol"
	_ "dubbo.apache.org/dubbo-go/v3/registry/servicediscovery"
	_ "dubbo.apache.org/dubbo-go/v3/registry/zookeeper"
)

// These have the bytes of census.proto's messages, as far as the test reads them.
type (
	question = emptypb.Empty
	answer   = wrapperspb.StringValue
)

// Census must be exported, for dubbo-go reflects on it.
type Census struct{}

func (*Census) Visit(context.Context, *question) (*answer, error) {
	return wrapperspb.String("go"), nil
}

func provide(instance *dubbo.Instance, service string) {
	server := must(instance.NewServer())
	check(server.Register(new(Census), &common.ServiceInfo{
		InterfaceName: service,
		ServiceType:   (*Census)(nil),
		Methods: []common.MethodInfo{{
			Name:        "Visit",
			Type:        constant.CallUnary,
			ReqInitFunc: func() any { return new(question) },
			MethodFunc: func(ctx context.Context, arguments []any, handler any) (any, error) {
				reply, err := handler.(*Census).Visit(ctx, arguments[0].(*question))
				return triple_protocol.NewResponse(reply), err
			},
		}},
	}))
	go func() { check(server.Serve()) }()
	must(io.Copy(io.Discard, os.Stdin))
}

func consume(instance *dubbo.Instance, service string, test io.Writer) {
	connection := must(must(instance.NewClient()).DialWithInfo(service,
		&client.ClientInfo{InterfaceName: service, MethodNames: []string{"Visit"}}))
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		var reply answer
		if err := connection.CallUnary(context.Background(), []any{new(question)}, &reply, "Visit"); err != nil {
			fmt.Fprintln(test, "failed:", strings.ReplaceAll(err.Error(), "\n", " "))
		} else {
			fmt.Fprintln(test, reply.Value)
		}
	}
}

func main() {
	// dubbo-go logs to standard output.
	test := os.NewFile(uintptr(must(syscall.Dup(syscall.Stdout))), "test")
	check(syscall.Dup3(syscall.Stderr, syscall.Stdout, 0))

	role, address, service := os.Args[1], os.Args[2], os.Args[3]
	instance := must(dubbo.NewInstance(dubbo.WithName("go-"+role),
		dubbo.WithRegistry(registry.WithAddress(address))))
	if role == "provider" {
		provide(instance, service)
	} else {
		consume(instance, service, test)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
