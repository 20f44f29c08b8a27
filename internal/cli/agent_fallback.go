package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

// fallbackFlag declares the flag for an agent's fallback setting.
func fallbackFlag(f *form, to **[]org.Fallback) {
	given := f.command.Flags().StringArray("fallback", nil,
		"who takes over when the vendor refuses work, as model:NAME or agent:NAME; together they replace all, in their order")
	f.when("fallback", func(ctx context.Context, s *session) error {
		list := []org.Fallback{}
		for _, entry := range *given {
			switch kind, name, _ := strings.Cut(entry, ":"); {
			case entry == "":
			case kind == "model" && name != "":
				list = append(list, org.Fallback{Model: name})
			case kind == "agent" && name != "":
				id, err := agentNoun.id(ctx, s, name)
				if err != nil {
					return err
				}
				list = append(list, org.Fallback{Agent: id})
			default:
				return fault.New(fault.Usage, "--fallback is %q; write model:NAME or agent:NAME", entry)
			}
		}
		*to = &list
		return nil
	})
}

// fallbackInWords formats a fallback as the flag takes it.
func (s *session) fallbackInWords(ctx context.Context, list []org.Fallback) string {
	var entries []string
	for _, entry := range list {
		if entry.Agent == "" {
			entries = append(entries, "model:"+entry.Model)
			continue
		}
		other, _ := client.Call(ctx, s.Client, route.GetAgent.At(entry.Agent)) // if it cannot be read, its id is shown
		entries = append(entries, "agent:"+cmp.Or(other.Name, entry.Agent))
	}
	return strings.Join(entries, ", ")
}
