package runner

import (
	"fmt"
	"slices"
	"sync"

	"github.com/belay/belay/internal/allowlist"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner/egress"
	"github.com/belay/belay/internal/wire"
)

const (
	// maxContacted is how many hosts a run may reach. Every one of them is on its record, so a further one is refused.
	maxContacted = 500
	// maxRefused is how many refused hosts are recorded.
	maxRefused = 100
)

// contacts are the hosts that a run has reached or been refused.
type contacts struct {
	mu                 sync.Mutex
	seen               map[wire.Contact]bool
	contacted, refused int
	// recent are the hosts that were refused since takeRecent was last called.
	recent []string
}

// recordContact records the run's first contact with a host, and its first refusal. asked is the host as the program
// spelt it.
func (r *run) recordContact(asked string, target allowlist.Target, refusal *egress.Refusal) error {
	// With an open network, a list of only the gateway's hosts would look like the whole.
	if r.network.isOwn(target) || r.networkMode() == enum.NetworkOpen {
		return nil
	}
	contact := wire.Contact{Host: target.String(), Mode: r.networkMode(), Refused: refusal != nil, Private: refusal != nil && refusal.Private}
	// A secret in the name would not be recognized once the name is in lower case.
	if masked := r.masker.String(asked); masked != asked {
		contact.Host = masked
	}
	isNew, err := r.network.contacts.add(contact)
	if isNew {
		r.events.record(wire.Event{Kind: wire.EventHost, Contact: &contact, Failed: contact.Refused, Text: []byte(contact.InWords())})
	}
	return err
}

func (c *contacts) add(contact wire.Contact) (isNew bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if contact.Refused && len(c.recent) < maxRefused && !slices.Contains(c.recent, contact.Host) {
		c.recent = append(c.recent, contact.Host)
	}
	switch {
	case c.seen[contact], contact.Refused && c.refused == maxRefused:
		return false, nil
	case contact.Refused:
		c.refused++
	case c.contacted == maxContacted:
		return false, fmt.Errorf("the run has reached %d hosts, which is Belay's limit", maxContacted)
	default:
		c.contacted++
	}
	if c.seen == nil {
		c.seen = map[wire.Contact]bool{}
	}
	c.seen[contact] = true
	return true, nil
}

// takeRecent returns the hosts that were refused since it was last called.
func (c *contacts) takeRecent() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	refused := c.recent
	c.recent = nil
	return refused
}
