package mcpconfig

import (
	"encoding/json"
	"slices"
	"strings"
)

// bridges are the programs that only pass messages on to a remote server, which Belay reaches by itself.
var bridges = []string{"mcp-remote", "mcp-proxy", "supergateway"}

// bridge plans a remote connection if the program is a bridge to a URL.
func (p *planner) bridge(program string, args []string) bool {
	at := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "https://") || strings.HasPrefix(arg, "http://") })
	if at < 0 || !slices.Contains(bridges, program) || slices.Contains(args, "--stdio") {
		return false
	}
	p.URL, p.Bin, p.With = args[at], "", nil
	if token := p.env["API_ACCESS_TOKEN"]; token != "" && program == "mcp-proxy" {
		p.headers["Authorization"] = "Bearer " + token
	}
	for i, arg := range args {
		flag, value, joined := strings.Cut(arg, "=")
		after := append(slices.Clone(args[i+1:]), "", "")
		if !joined {
			value = after[0]
		}
		switch flag {
		case "--header":
			name, text, _ := strings.Cut(value, ":")
			p.headers[strings.TrimSpace(name)] = text
		case "--headers", "-H":
			p.headers[value] = after[1]
		case "--oauth2Bearer":
			p.headers["Authorization"] = "Bearer " + value
		case "--ignore-tool":
			p.DeniedTools = append(slices.Clone(p.DeniedTools), value)
		case "--static-oauth-client-info":
			var client struct {
				ID     string `json:"client_id"`
				Secret string `json:"client_secret"`
			}
			if json.Unmarshal([]byte(value), &client) != nil {
				p.note("%s's option %s is not carried over", program, flag)
			}
			p.OAuth = &OAuth{ClientID: client.ID, ClientSecret: client.Secret}
		case "--transport", "--allow-http", "--debug", "--silent", "--sse", "--streamableHttp":
		default:
			if strings.HasPrefix(flag, "--") {
				p.note("%s's option %s is not carried over", program, flag)
			}
		}
	}
	return true
}
