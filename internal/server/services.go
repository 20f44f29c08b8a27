package server

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/riverqueue/river"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/authority"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/capture"
	"github.com/belay/belay/internal/control/dependents"
	"github.com/belay/belay/internal/control/document"
	"github.com/belay/belay/internal/control/eval"
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/control/install"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/pin"
	"github.com/belay/belay/internal/control/proof"
	"github.com/belay/belay/internal/control/pull"
	"github.com/belay/belay/internal/control/retention"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/control/routine"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/control/team"
	"github.com/belay/belay/internal/control/webhook"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/provider/all"
	"github.com/belay/belay/internal/server/api"
	"github.com/belay/belay/internal/server/console"
	"github.com/belay/belay/internal/server/hub"
	"github.com/belay/belay/internal/server/metrics"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/wire"
)

// instructionFolders is the size of the cache of instruction folders that have been read.
const instructionFolders = 256

// rememberedSkillFolders is the size of the cache that lets an import skip unchanged skill folders.
const rememberedSkillFolders = 1024

// connect builds the services on the open store.
func (s *Server) connect(ctx context.Context) error {
	c := s.config
	blobs, err := s.openBlobs(ctx)
	if err != nil {
		return err
	}
	content := blob.NewContent(blobs)
	secrets, err := s.openSecrets(ctx)
	if err != nil {
		return err
	}
	if err := s.requireSharedBlobs(ctx, content); err != nil {
		return err
	}
	orgs := &org.Service{Store: s.store, Content: content, Folders: bundle.NewFolderCache(content, instructionFolders)}
	if err := s.identify(ctx, orgs); err != nil {
		return err
	}
	temp, err := c.Home.ResetTemp()
	if err != nil {
		return err
	}
	skills := &skill.Service{
		Store: s.store, Content: content, Folders: bundle.NewFolderCache(content, rememberedSkillFolders), TempDir: temp, Sign: secrets.Digest,
	}
	connectors := &install.Service{Store: s.store, Host: &release.Host{
		ID: s.homeID, Home: string(c.Home), Dir: c.Home.Path(home.ConnectorsDir), Content: content, Env: os.Environ(), Policy: c.Sandbox.Policy,
	}}
	if err := connectors.Sweep(ctx); err != nil {
		c.Log.Warn("old releases of connectors were not removed", "error", err)
	}
	pins := &pin.Service{Content: content, Org: orgs, Skills: skills}
	s.runs = &run.Service{Store: s.store, Pin: pins, Secrets: secrets, Lease: c.Lease, Log: c.Log}
	s.runs.CloudKeys = map[string][]string{}
	for _, program := range all.Programs() {
		s.runs.ModelKeys = append(s.runs.ModelKeys, program.KeyVariables()...)
		for _, cloud := range program.Clouds {
			s.runs.CloudKeys[cloud.Switch] = cloud.Secrets
		}
	}
	issues := &issue.Service{Store: s.store}
	documents := &document.Service{Store: s.store}
	routines := &routine.Service{Store: s.store, Secrets: secrets, Clock: c.Clock, Log: c.Log}
	assets := &asset.Service{Store: s.store, Blobs: blobs, Log: c.Log}
	captures := &capture.Service{Assets: assets, Writer: s.store, Limits: c.Capture}
	webhooks := &webhook.Service{Store: s.store, Secrets: secrets}
	runners := &fleet.Service{Store: s.store}
	reviews := &review.Service{Store: s.store, Fleet: runners, Sign: secrets.Digest, HasOwnRunner: !c.NoRunner && c.StartsRuns()}
	s.evals = &eval.Service{
		Store: s.store, Runs: s.runs, Review: reviews, Fleet: runners, Log: c.Log,
		ServerID: s.homeID, RetryWait: cmp.Or(c.TrialRetryWait, eval.DefaultRetryWait),
	}
	s.hub = &hub.Hub{
		Store: s.store, Runs: s.runs, Fleet: runners, Review: reviews, Assets: assets, Content: content,
		ServerURL: s.url, Grace: shutdownGrace, Log: c.Log,
	}
	outside := s.openConnections(ctx, content, secrets, connectors)
	phones := s.openPhone(outside)
	proofs := &proof.Service{
		Store: s.store, Secrets: secrets, Runs: s.runs, Blobs: blobs, BundlesDir: c.Home.Path(home.BundlesDir), Clock: c.Clock, Log: c.Log,
	}
	s.pulls = &pull.Service{
		Store: s.store, Secrets: secrets, Runs: s.runs, Review: reviews, Proof: proofs, Log: c.Log,
		ServerID: s.homeID, Poll: c.ForgePoll, Settle: cmp.Or(c.ForgeSettle, pull.DefaultSettle),
	}
	s.hub.Pulls = s.pulls
	budgets := &budget.Service{Store: s.store}
	teams := &team.Service{
		Store: s.store, Content: content, TempDir: temp,
		Org: orgs, Issues: issues, Skills: skills, Connectors: connectors, Access: outside, Routines: routines, Budgets: budgets,
	}
	s.api = api.New(api.Config{
		Dependents: &dependents.Service{
			Store: s.store, Org: orgs, Issues: issues, Skills: skills, Secrets: secrets, Routines: routines, Budgets: budgets, Connections: outside,
		},
		Fleet: runners, ServeRunner: s.hub.Serve, ServeTerminal: s.hub.ServeTerminal, SignInURL: cmp.Or(c.PublicURL, s.url) + console.SignInPath,
		Spend: &spend.Service{Store: s.store}, Budgets: budgets, Inbox: &notice.Inbox{Store: s.store}, Webhooks: webhooks,
		Documents: documents, Routines: routines, Connectors: connectors, Team: teams, Review: reviews, Pulls: s.pulls,
		Version: c.Version, Log: c.Log, Store: s.store, Org: orgs, Issues: issues, Connections: outside, LocalTrusted: c.LocalTrusted,
		Ready:  func(ctx context.Context) error { return s.ready(ctx, blobs) },
		Assets: assets, Captures: captures, Proof: proofs, Phone: phones, Evals: s.evals,
		TempDir: temp, Skills: skills, Secrets: secrets, Runs: s.runs, APITools: c.APITools, MaxReceipts: c.MaxReceipts,
	})
	s.console = console.New(console.Config{
		API: s.api, Org: orgs, Store: s.store, Sign: secrets.Digest, Log: c.Log,
		LocalTrusted: c.LocalTrusted, Secure: strings.HasPrefix(c.PublicURL, "https:"),
	})
	s.metrics = metrics.New(metrics.Config{Store: s.store, Version: c.Version, Token: c.MetricsToken, Org: orgs})
	tools := authority.New(authority.Config{
		Store: s.store, Org: orgs, Issues: issues, Documents: documents, Assets: assets, Captures: captures, Access: outside, Content: content,
		Files: hub.Files{}, Tunnels: hub.Tunnels{},
		API: s.api, APITools: c.APITools, MaxReceipts: c.MaxReceipts, Phone: phones, Pulls: s.pulls,
	})
	pins.Tools, s.hub.Authority, outside.Reserved = tools, tools, tools.IsBuiltIn
	jobs := store.Jobs{Workers: river.NewWorkers()}
	routines.Register(&jobs)
	webhooks.Register(&jobs)
	assets.Schedule(&jobs)
	(&retention.Service{Periods: c.Retention, Store: s.store, Assets: assets, Log: c.Log}).Schedule(&jobs)
	outside.Schedule(&jobs)
	proofs.Schedule(&jobs)
	if err := s.store.UseJobs(jobs, c.Log); err != nil {
		return err
	}
	if c.NoRunner || !c.StartsRuns() {
		return nil
	}
	bundles, err := bundle.NewCache(c.Home.Path(home.BundlesDir), content)
	if err != nil {
		return err
	}
	s.runner, err = runner.New(runner.Config{
		Home: string(c.Home), MaxRuns: c.MaxRuns, Bundles: bundles, Log: c.Log, SweepEvery: c.SweepEvery,
		Host: wire.Host{HostID: s.homeID, Release: c.Version, Labels: c.Labels}, Sandbox: c.Sandbox, Resolve: c.Resolve,
		Providers: all.Providers(),
	})
	return err
}

// identify reads two files from BELAY_HOME, creating them if needed: the home's id, which the built-in runner also uses, and
// the operator's token.
func (s *Server) identify(ctx context.Context, orgs *org.Service) (err error) {
	if s.homeID, err = s.config.Home.ReadOrCreate(home.IDFile, store.NewID); err != nil {
		return err
	}
	token, err := s.config.Home.ReadOrCreate(home.OperatorTokenFile, func() string { return org.NewToken(org.TokenOperator) })
	if err != nil {
		return err
	}
	return orgs.SetOperatorToken(ctx, s.homeID, token)
}
