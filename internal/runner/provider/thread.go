package provider

import "github.com/belay/belay/internal/wire"

// MaxDollars is the highest cost of a thread that Belay believes.
const MaxDollars = 1e6

// Thread identifies a conversation that a later run can resume.
type Thread struct {
	ID string `json:"id"`
	// Spent is the last value of the program's cumulative usage for the thread, if it tracks that.
	Spent wire.Usage `json:"spent"`
}
