package route

import "encoding/json"

// The routes that describe the server itself, such as its health.
var (
	GetHealth    = Get[Health]("/api/health")
	GetReadiness = Get[Health]("/api/ready")
	GetOpenAPI   = Get[json.RawMessage]("/api/openapi.json")
)

// Health says that the server and its database answer.
type Health struct {
	Status   string `json:"status" enum:"ok"`
	Version  string `json:"version"`
	DiskFull bool   `json:"diskFull,omitempty" doc:"A write has failed for lack of room in the last five seconds"`
}
