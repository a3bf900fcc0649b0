package main

import "github.com/sluice-gateway/sluice/internal/nacos"

// NacosFlags say how a command reaches Nacos.
type NacosFlags struct {
	Nacos          string `placeholder:"ADDR" help:"Nacos servers, as host:8848 or https://host:8848, with commas between them."`
	NacosNamespace string `placeholder:"ID" help:"Nacos namespace, by its ID. The default is the public one."`
	NacosGroup     string `default:"SENTINEL_GROUP" help:"Nacos group that holds the rules."`
	NacosUsername  string `placeholder:"NAME" help:"User to sign in to Nacos as."`
	NacosPassword  string `placeholder:"TEXT" help:"That user's password. Prefer the variable, as others can read a command line."`
	NacosGRPCTLS   string `name:"nacos-grpc-tls" enum:"auto,on,off" default:"auto" help:"TLS on Nacos's gRPC port: on, off, or auto for as --nacos has it."`
}

// dial returns nil without --nacos. It does not wait for the server.
func (f NacosFlags) dial() (*nacos.Client, error) {
	if f.Nacos == "" {
		return nil, nil
	}
	return nacos.Dial(nacos.Config{
		Addr: f.Nacos, Namespace: f.NacosNamespace, Group: f.NacosGroup,
		Username: f.NacosUsername, Password: f.NacosPassword, GRPCTLS: f.NacosGRPCTLS,
	})
}
