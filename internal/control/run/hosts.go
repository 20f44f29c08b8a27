package run

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/belay/belay/internal/allowlist"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// maxHostNotices is how many of a run's refused hosts get a notice, so that a run cannot bury the inbox.
const maxHostNotices = 10

// AllowedHosts returns the hosts that people allow a run now: its agent's and its project's.
func (s *Service) AllowedHosts(ctx context.Context, runID string) ([]string, error) {
	row, err := s.Store.GetRun(ctx, runID)
	if err != nil {
		return nil, err
	}
	agent, _, err := org.FindAgent(control.System, row.AgentID)(ctx, s.Store.Queries)
	if err != nil || agent.Sandbox.Network == enum.NetworkNone {
		return nil, err
	}
	projectID, err := s.Store.GetIssueProject(ctx, row.IssueID)
	if err != nil || projectID == nil {
		return agent.Sandbox.Allow, err
	}
	project, err := s.Store.GetProjectBrief(ctx, *projectID)
	return slices.Concat(agent.Sandbox.Allow, strings.Fields(project.Hosts)), err
}

// askAboutHost raises the notice through which a person can allow a host that a run was refused.
func askAboutHost(ctx context.Context, tx *store.Tx, row db.Run, network wire.Network, refused wire.Contact) error {
	target, valid := allowlist.ParseTarget(refused.Host)
	if !valid || row.ReplayID != nil || network.Mode == enum.NetworkNone || len(network.Refused) > maxHostNotices {
		return nil
	}
	projectID, err := tx.GetIssueProject(ctx, row.IssueID)
	if err != nil {
		return ignoreMissing(err)
	}
	// An agent chose the name, and whoever owns it can later point it at this machine. So a person's yes covers only its
	// public addresses, unless the notice says that it has none.
	address, _ := netip.ParseAddr(target.Host)
	public := !refused.Private && (target.IsName() || allowlist.IsPublic(address))
	request := notice.HostRequest{OwnerID: row.AgentID, Rule: allowlist.Rule{Target: target, PublicOnly: public}}
	title, scope := fmt.Sprintf("%s was refused %s", row.IssueIdentifier, target), "this agent"
	if projectID != nil {
		request.OwnerID, scope = *projectID, "this project"
	}
	if !public {
		title += ", which is on the runner's machine or its private network"
	}
	id := store.NewID()
	return notice.Raise(ctx, tx, notice.Draft{
		ID: id, CompanyID: row.CompanyID, Kind: notice.HostRefused, SubjectID: request.SubjectID(), IssueID: row.IssueID, Title: title,
		Detail:  "Allowing it lets every run of " + scope + " reach that host and send it anything, from now on. The run goes on meanwhile.",
		Command: "belay inbox allow " + id,
	})
}

// AllowHost adds the host of a notice to its project's hosts, or its agent's, which clears the notice. Live runs can reach
// the host at once.
func (s *Service) AllowHost(ctx context.Context, actor control.Actor, noticeID string) (notice.Notice, error) {
	return control.Change(ctx, s.Store, actor, notice.Find(actor, noticeID),
		func(ctx context.Context, tx *store.Tx, row db.Notice) (none notice.Notice, err error) {
			if notice.Kind(row.Kind) != notice.HostRefused {
				return none, fault.New(fault.Conflict, "this notice is not about a refused host; its command is: %s", row.Command)
			}
			request, err := notice.ParseHostRequest(row.SubjectID)
			if err != nil {
				return none, err
			}
			if !request.Rule.PublicOnly {
				if err := actor.RequireOperator("allow a host on a runner's machine or its private network"); err != nil {
					return none, err
				}
			}
			// An owner may make this one change to what is otherwise the operator's.
			granting := actor
			granting.Operator = true
			return notice.View(row), addHost(ctx, tx, granting, request)
		})
}

func addHost(ctx context.Context, tx *store.Tx, actor control.Actor, request notice.HostRequest) error {
	with := func(entries []string) []string {
		if rules, _ := allowlist.ParseAll(entries); request.GrantedBy(rules) {
			return entries
		}
		return append(entries, request.Rule.String())
	}
	project, err := tx.GetProject(ctx, request.OwnerID)
	if err == nil {
		var patch issue.ProjectPatch
		patch.Hosts = new(with(strings.Fields(project.Hosts)))
		_, err = issue.ChangeProject(ctx, tx, actor, project, patch)
	}
	if !store.IsNoRows(err) {
		return err
	}
	agent, _, err := org.FindAgent(actor, request.OwnerID)(ctx, tx.Queries)
	if err != nil {
		return err
	}
	var patch org.AgentPatch
	patch.Sandbox = new(agent.Sandbox)
	patch.Sandbox.Allow = with(agent.Sandbox.Allow)
	_, err = org.ChangeAgent(ctx, tx, actor, agent, patch)
	return err
}
