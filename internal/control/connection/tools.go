package connection

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

const maxWarnings = 50

// ToolStatus says whether a person has accepted a tool's present definition.
type ToolStatus string

// The values of ToolStatus.
const (
	ToolAccepted    ToolStatus = "accepted"
	ToolQuarantined ToolStatus = "quarantined"
)

// Tool is one of a connection's tools, as its service describes it now.
type Tool struct {
	Name        string          `json:"name" doc:"The service's own name"`
	ExposedName string          `json:"exposedName" doc:"The name that agents call"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
	Risk        string          `json:"risk" enum:"read,write,destructive"`
	Status      ToolStatus      `json:"status" enum:"accepted,quarantined"`
	Digest      string          `json:"digest"`
	Diff        string          `json:"diff,omitempty" doc:"What a person has yet to accept, as a unified diff"`
}

// recordTools stores a service's tools. The first listing is accepted as it is. After that, a new or changed tool is quarantined.
func (s *Service) recordTools(ctx context.Context, tx *store.Tx, row *db.Connection, config Config, catalog *connector.Catalog) error {
	stored, err := tx.ListConnectionTools(ctx, row.ID)
	if err != nil {
		return err
	}
	unseen := map[string]db.ConnectionTool{}
	for _, tool := range stored {
		unseen[tool.Name] = tool
	}
	warnings := append([]string{}, catalog.Warnings...)
	var needsReview bool
	for _, offered := range catalog.Tools {
		seen, err := manifest.Canonical(offered)
		if err != nil || stringx.Storable(offered.Name) != offered.Name || len(offered.Name) > 1000 {
			warnings = append(warnings,
				fmt.Sprintf("the tool %.100q is left out: its name or schema cannot be stored as canonical JSON", offered.Name))
			continue
		}
		tool, known := unseen[offered.Name]
		delete(unseen, offered.Name)
		if tool.Present && tool.Seen == string(seen) {
			continue
		}
		if !known {
			tool = db.ConnectionTool{ConnectionID: row.ID, CompanyID: row.CompanyID, Name: offered.Name}
			if tool.ExposedName, err = s.freeName(ctx, tx, *row, config, offered.Name); err != nil {
				return err
			}
		}
		tool.Present, tool.Seen = true, string(seen)
		if !row.Listed || onlyBecameDestructive(tool.Accepted, offered) {
			tool.Accepted = tool.Seen
		}
		needsReview = needsReview || tool.Seen != tool.Accepted
		if err := saveTool(ctx, tx, tool); err != nil {
			return err
		}
	}
	for _, tool := range unseen {
		// Mark a missing tool as gone only under a shared credential. Otherwise another owner may still see it.
		if tool.Present && config.CredentialPolicy == Shared {
			tool.Present = false
			if err := saveTool(ctx, tx, tool); err != nil {
				return err
			}
		}
	}
	row.Listed, row.Warnings = true, jsonx.Encode(warnings[:min(len(warnings), maxWarnings)])
	if needsReview {
		// Clear the old notice first, so that people are notified again about the new one.
		if err := notice.Clear(ctx, tx, row.ID, notice.Quarantine); err != nil {
			return err
		}
	}
	return syncQuarantineNotice(ctx, tx, *row)
}

// onlyBecameDestructive reports whether an accepted tool that could write is now destructive, and is otherwise the same. That
// needs no review, since each of its calls now gets one.
func onlyBecameDestructive(accepted string, offered connector.Tool) bool {
	if offered.Risk != connector.RiskDestructive {
		return false
	}
	offered.Risk = connector.RiskWrite
	before, err := manifest.Canonical(offered)
	return err == nil && string(before) == accepted
}

// saveTool stores a tool, with its digests and risk precomputed so that a call need not parse the definitions.
func saveTool(ctx context.Context, tx *store.Tx, tool db.ConnectionTool) error {
	tool.SeenDigest, tool.AcceptedDigest = manifest.Digest([]byte(tool.Seen)), manifest.Digest([]byte(tool.Accepted))
	if tool.Accepted != "" {
		accepted, err := jsonx.Decode[connector.Tool](tool.Accepted)
		if err != nil {
			return err
		}
		if tool.PinDigest, err = manifest.DigestOf(definitionOf(tool.ExposedName, accepted)); err != nil {
			return err
		}
		tool.Risk = accepted.Risk
	}
	return tx.SaveConnectionTool(ctx, db.SaveConnectionToolParams(tool))
}

func definitionOf(exposedName string, tool connector.Tool) manifest.ToolDefinition {
	return manifest.ToolDefinition{Name: exposedName, Description: tool.Description, InputSchema: tool.InputSchema}
}

func quarantined(tool db.ConnectionTool) bool { return tool.Present && tool.Seen != tool.Accepted }

func syncQuarantineNotice(ctx context.Context, tx *store.Tx, row db.Connection) error {
	tools, err := tx.ListConnectionTools(ctx, row.ID)
	var names []string
	for _, tool := range tools {
		if quarantined(tool) {
			names = append(names, tool.ExposedName)
		}
	}
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return notice.Clear(ctx, tx, row.ID, notice.Quarantine)
	}
	slices.Sort(names)
	return notice.Raise(ctx, tx, notice.Draft{
		CompanyID: row.CompanyID, Kind: notice.Quarantine, SubjectID: row.ID, Command: "belay connection review " + row.ID,
		Title: "The connection " + row.Name + " has new or changed tools", Detail: strings.Join(names, ", "),
	})
}

// ListTools returns the tools that a connection offers, by name.
func (s *Service) ListTools(
	ctx context.Context, actor control.Actor, id string, p control.PageRequest,
) (page control.Page[Tool], err error) {
	row, _, err := findConnection(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return page, err
	}
	config, err := s.configOf(row.ID, row.Config)
	if err != nil {
		return page, err
	}
	skip, err := p.Number(0)
	if err != nil {
		return page, err
	}
	rows, err := s.Store.PageConnectionTools(ctx, row.ID, skip, p.Fetch())
	tools := make([]Tool, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		tools[i], err = viewTool(actor, config, rows[i])
	}
	return control.NewPage(p, tools, func(tool Tool) (Tool, string) {
		skip++
		return tool, control.NumberKey(skip)
	}), err
}

func viewTool(actor control.Actor, config Config, row db.ConnectionTool) (Tool, error) {
	seen, err := jsonx.Decode[connector.Tool](row.Seen)
	tool := Tool{
		Name: row.Name, ExposedName: row.ExposedName, Description: seen.Description, InputSchema: seen.InputSchema,
		Risk: config.riskOf(row.Name, row.ExposedName, seen.Risk), Status: ToolAccepted, Digest: row.SeenDigest,
	}
	switch {
	case !quarantined(row):
	case actor.IsAgent():
		// An agent must not see a quarantined tool's unreviewed name, description or schema.
		tool = Tool{
			Name: row.ExposedName, ExposedName: row.ExposedName, InputSchema: json.RawMessage("{}"), Risk: tool.Risk, Status: ToolQuarantined,
		}
	default:
		tool.Status, tool.Diff = ToolQuarantined, udiff.Unified("accepted", "offered", readable(row.Accepted), readable(row.Seen))
	}
	return tool, err
}

// readable formats a stored definition on several lines, so that a diff of it is easy to read.
func readable(stored string) string {
	tool, err := jsonx.Decode[connector.Tool](stored)
	if err != nil {
		return "" // a new tool has no accepted definition
	}
	var schema bytes.Buffer
	_ = json.Indent(&schema, tool.InputSchema, "", "  ") // it was just parsed
	return fmt.Sprintf("risk: %s\ndescription:\n%s\ninput schema:\n%s\n", tool.Risk, tool.Description, &schema)
}

// Acceptance lists the digests of the tool definitions that a person has reviewed and accepts.
type Acceptance struct {
	Digests []string `json:"digests" maxItems:"10000" doc:"The digest of each quarantined tool to accept"`
}

// Accept releases tools from quarantine. The request identifies each tool by its definition's digest, so a definition that
// has changed again since the review is not accepted.
func (s *Service) Accept(ctx context.Context, actor control.Actor, id string, in Acceptance) (Connection, error) {
	return control.Change(ctx, s.Store, actor, findConnection(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Connection) (Connection, error) {
			tools, err := tx.ListConnectionTools(ctx, row.ID)
			if err != nil {
				return Connection{}, err
			}
			var accepted struct {
				Tools []string `json:"tools"`
			}
			for _, digest := range in.Digests {
				at := slices.IndexFunc(tools, func(tool db.ConnectionTool) bool { return tool.SeenDigest == digest })
				if at < 0 {
					return Connection{}, fault.New(fault.Conflict, "no tool has the digest %.64q now; read the tools again", digest)
				}
				tools[at].Accepted, accepted.Tools = tools[at].Seen, append(accepted.Tools, tools[at].ExposedName)
				if err := saveTool(ctx, tx, tools[at]); err != nil {
					return Connection{}, err
				}
			}
			if err := syncQuarantineNotice(ctx, tx, row); err != nil {
				return Connection{}, err
			}
			if err := recordConnection(ctx, tx, actor, row, "tools_accepted", accepted); err != nil {
				return Connection{}, err
			}
			return viewConnection(actor, row)
		})
}
