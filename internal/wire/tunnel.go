package wire

// TunnelChunkBytes is the most data in one Tunnel or TunnelData.
const TunnelChunkBytes = 256 << 10

// TunnelStep is what a Tunnel asks for.
type TunnelStep string

// The values of TunnelStep.
const (
	TunnelOpen  TunnelStep = "open"
	TunnelWrite TunnelStep = "write"
	// TunnelRead is answered once there is data, or the stream has ended.
	TunnelRead  TunnelStep = "read"
	TunnelClose TunnelStep = "close"
)

// Tunnel is one step of a connection from a run's own connector to an HTTP proxy into that run's network. The connection
// ends with the link, so no step is repeated.
type Tunnel struct {
	Lease
	Stream string     `json:"stream"`
	Step   TunnelStep `json:"step"`
	Data   []byte     `json:"data,omitempty"`
}

// TunnelData is the reply to a Tunnel. After a read, it is empty only at the end of the stream.
type TunnelData struct {
	Data []byte `json:"data,omitempty"`
}
