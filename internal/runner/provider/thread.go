package provider

import "github.com/belay/belay/internal/wire"

// Thread identifies a conversation that a later run can resume.
type Thread struct {
	ID string `json:"id"`
	// Spent is the last value of the program's cumulative usage for the thread, if it tracks that.
	Spent wire.Usage `json:"spent"`
}
