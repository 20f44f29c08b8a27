package team

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/team/teamfile"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Apply changes the company that the file names so that it matches the file. It creates the company if it does not exist.
func (s *Service) Apply(ctx context.Context, actor control.Actor, in ApplyRequest) (Applied, error) {
	p, err := s.newPlan(actor, in)
	if err != nil {
		return Applied{}, err
	}
	if p.company, err = p.findCompany(ctx, s.Store.Queries); err != nil {
		if err := p.doc.Err(); err != nil {
			return Applied{}, err
		}
		return Applied{}, p.doc.Locate(teamfile.At("company"), "company", err)
	}
	return p.execute(ctx)
}

// ApplyTo is like Apply, but changes the given company even if the file names another.
func (s *Service) ApplyTo(ctx context.Context, actor control.Actor, companyID string, in ApplyRequest) (Applied, error) {
	company, err := s.Store.GetCompany(ctx, companyID)
	if err := actor.Visible("company", companyID, err); err != nil {
		return Applied{}, err
	}
	p, err := s.newPlan(actor, in)
	if err != nil {
		return Applied{}, err
	}
	p.company = company
	if want := p.doc.Company; want.IssuePrefix != company.IssuePrefix &&
		(want.IssuePrefix != "" || !strings.EqualFold(want.Name, company.Name)) {
		p.warn("the file describes %s, but the company is %s (%s), as --company or BELAY_COMPANY chose",
			strings.TrimSpace(want.Name+" "+want.IssuePrefix), company.Name, company.IssuePrefix)
	}
	return p.execute(ctx)
}

func (s *Service) newPlan(actor control.Actor, in ApplyRequest) (p *plan, err error) {
	name := cmp.Or(in.File, teamfile.Name)
	file, found := in.Files.Get(name)
	lockFile, hasLock := in.Files.Get(teamfile.LockName(name))
	switch {
	case !found:
		return nil, fault.New(fault.Invalid, "files does not hold %s; add it, or name the one to apply in file", name)
	case in.Locked && in.Update:
		return nil, fault.New(fault.Invalid, "locked keeps the lock and update replaces it; give one of them")
	case in.Locked && !hasLock:
		return nil, fault.New(fault.Conflict, "there is no %s to hold to; apply once without --locked, and commit the lock",
			teamfile.LockName(name))
	}
	p = &plan{
		Service: s, actor: actor, in: in, doc: teamfile.Parse(name, []byte(file.Content())), live: &live{}, ids: map[reference]string{},
		result: Applied{DryRun: in.DryRun, Changes: []Change{}, Unnamed: []string{}, Warnings: []string{}},
	}
	if hasLock && !in.Update {
		p.lock, err = teamfile.ParseLock(lockFile.Path, []byte(lockFile.Content()))
	}
	return p, err
}

// findCompany finds the company that the file names, by issue prefix or else by name. It returns a zero row if the company
// must be created.
func (p *plan) findCompany(ctx context.Context, q *db.Queries) (none db.Company, err error) {
	want := p.doc.Company
	companies, err := q.ListCompanies(ctx, "", p.actor.CompanyID, control.Highest)
	if err != nil {
		return none, err
	}
	// exclude the company that this apply is creating
	companies = slices.DeleteFunc(companies, func(c db.Company) bool { return c.ID == p.company.ID })
	named := slices.DeleteFunc(slices.Clone(companies), func(c db.Company) bool { return !strings.EqualFold(c.Name, want.Name) })
	switch at := slices.IndexFunc(companies, func(c db.Company) bool { return c.IssuePrefix == want.IssuePrefix }); {
	case at >= 0 && strings.EqualFold(companies[at].Name, want.Name):
		return companies[at], nil
	case at >= 0:
		return none, fault.New(fault.Conflict, "issuePrefix %s is that of %s; "+
			"choose another, or rename that company by applying with --company %[1]s", want.IssuePrefix, companies[at].Name)
	case len(named) == 0:
		return none, p.actor.RequireOperator("create a company")
	case want.IssuePrefix != "":
		return none, fault.New(fault.Conflict, "issuePrefix cannot change, and %s has %s; write that, or give the company another name",
			named[0].Name, named[0].IssuePrefix)
	case len(named) > 1:
		return none, fault.New(fault.Conflict, "name fits %d companies; add the issuePrefix of the one that you mean", len(named))
	}
	return named[0], nil
}

var errDryRun = errors.New("a dry run is rolled back")

func (p *plan) execute(ctx context.Context) (_ Applied, err error) {
	lockedID, committed := p.company.ID, false
	defer func() {
		err = hideInError(err)
		for _, finish := range slices.Backward(p.finishers) {
			finish(context.WithoutCancel(ctx), committed)
		}
	}()
	if err := p.prepare(ctx); err != nil {
		return Applied{}, err
	}
	applied, err := control.Write(ctx, p.Store, p.actor, lockedID, func(ctx context.Context, tx *store.Tx) (Applied, error) {
		if err := p.requireFresh(ctx, tx, lockedID == store.NoCompany); err != nil {
			return Applied{}, err
		}
		if err := p.write(ctx, tx); err != nil || !p.in.DryRun {
			return p.result, err
		}
		return Applied{}, errDryRun
	})
	committed = err == nil
	if errors.Is(err, errDryRun) {
		p.result.CompanyID, p.result.ShownOnce = ptr.NonZero(lockedID), nil
		p.result.Lock, err = displayLock(p.resolved)
		return p.result, err
	}
	return applied, err
}

// prepare does all the slow work before the transaction, and collects the steps that the transaction will run.
func (p *plan) prepare(ctx context.Context) (err error) {
	if p.company.ID != "" {
		if p.live, err = p.load(ctx, p.actor, p.company.ID); err != nil {
			return err
		}
	}
	if err := p.checkAgainstCompany(ctx); err != nil {
		return err
	}
	if err := p.doc.Err(); err != nil {
		return err
	}
	p.planCompany()
	for _, part := range []func(context.Context) error{
		p.planProjects, p.planSkills, p.planConnectors, p.planAgents, p.planConnections, p.planForges, p.planRoutines, p.planBudgets,
	} {
		if err := part(ctx); err != nil {
			return err
		}
	}
	// Check for drift from the lock now, before probing starts any connector. The connections' tools are not known yet, so
	// they are checked later.
	sofar := p.resolved
	sofar.Connections = p.lock.Connections
	if err := p.refuseDrift(p.lock.Drift(sofar)); err != nil {
		return err
	}
	p.probeConnections(ctx)
	return ctx.Err()
}

// checkAgainstCompany adds a problem to the document for each secret that belay.yaml refers to but the company does not
// have, and for each file that it refers to but the request does not include.
func (p *plan) checkAgainstCompany(ctx context.Context) error {
	secrets, err := p.Store.ListSecrets(ctx, p.company.ID, "", control.Highest)
	keys := mapSlice(secrets, func(s db.Secret) string { return s.Key })
	for _, use := range p.doc.SecretUses {
		switch {
		case slices.Contains(keys, use.Key):
		case p.company.ID != "":
			p.doc.Add(use.At, "the company has no secret %.130q%s; add it with `belay secret add %.130[1]s --company %[3]s`",
				use.Key, teamfile.Hint(use.Key, keys), p.company.IssuePrefix)
		default:
			add := "belay company add " + jsonx.Encode(p.doc.Company.Name)
			if prefix := p.doc.Company.IssuePrefix; prefix != "" {
				add += " --prefix " + prefix
			}
			p.doc.Add(use.At, "there is no secret %.130q, nor yet a company to hold it; "+
				"run `%s`, then `belay secret add %.130[1]s --company %[3]q`", use.Key, add, p.doc.Company.Name)
		}
	}
	for _, path := range p.doc.Paths {
		if _, found := p.in.Files.Get(path.Path); path.Kind == teamfile.OneFile && !found ||
			path.Kind != teamfile.OneFile && len(p.in.Files.Under(path.Path)) == 0 {
			p.doc.Add(path.At, "no file was found for %s", path.Path)
		}
	}
	return err
}

func (p *plan) planCompany() {
	want, at := p.doc.Company, teamfile.At("company")
	if p.company.ID == "" {
		p.company.ID = store.NewID()
		_, found := diffFields(org.CompanyDraft{}, want, "name")
		p.addChange(true, "company", want.Name, found)
		p.addStep(at, "company", func(ctx context.Context, tx *store.Tx) error {
			_, err := org.AddCompany(ctx, tx, p.actor, p.company.ID, want)
			if err != nil && !fault.Is(err, fault.Conflict) {
				return err
			}
			// A new company has no row to lock, so check for a concurrent apply after the insert. A concurrent apply of the
			// same file inserts the same issue prefix, so this insert has waited for that transaction to commit, and
			// requireFresh now sees its company.
			return cmp.Or(p.requireFresh(ctx, tx, true), err)
		})
	} else {
		p.planCompanyChange(want, at)
	}
	p.result.CompanyID = &p.company.ID
}

// planCompanyChange plans a new name or allowance for a company that exists. If the file has no allowance, the company keeps its own.
func (p *plan) planCompanyChange(want org.CompanyDraft, at teamfile.Place) {
	var patch org.CompanyPatch
	var found differences
	if p.company.IssuePrefix == want.IssuePrefix && found.compare("name", p.company.Name, want.Name) {
		patch.Name = &want.Name
	}
	if want.Allowance != nil {
		allowance, figures := diffFields(p.live.allowance, withDefaults(*want.Allowance, allowanceDefaults()))
		for _, figure := range figures {
			found.compare("allowance."+figure.Field, figure.From, figure.To)
			patch.Allowance = &allowance
		}
	}
	if p.addChange(false, "company", *cmp.Or(patch.Name, &p.company.Name), found) {
		p.addStep(at, "company", func(ctx context.Context, tx *store.Tx) error {
			_, err := org.ChangeCompany(ctx, tx, p.actor, p.company.ID, patch)
			return err
		})
	}
}

// requireFresh returns errStale if the plan is out of date: the company has changed since the plan was made or, if isNew is
// set, another request has created the company since then.
func (p *plan) requireFresh(ctx context.Context, tx *store.Tx, isNew bool) error {
	if !isNew {
		return requireFingerprint(ctx, tx.Queries, p.company.ID, p.live.fingerprint)
	}
	company, err := p.findCompany(ctx, tx.Queries)
	if company.ID != "" {
		return errStale
	}
	return err
}

func (p *plan) write(ctx context.Context, tx *store.Tx) error {
	for _, step := range slices.Concat(p.steps, p.lastSteps) {
		if err := step(ctx, tx); err != nil {
			return err
		}
	}
	for _, connection := range p.doc.Connections {
		tools, err := lockedTools(ctx, tx.Queries, p.company.ID, connection.Name)
		if err != nil {
			return err
		}
		// If the tools could not be listed, keep the old lock entry, since nothing shows that they have changed.
		if tools = cmp.Or(tools, teamfile.Find(p.lock.Connections, connection.Name)); tools.Name != "" {
			p.resolved.Connections = append(p.resolved.Connections, tools)
		}
	}
	lock, err := p.resolved.Text()
	p.result.Lock = string(lock)
	if err == nil {
		err = p.refuseDrift(p.lock.Drift(p.resolved))
	}
	if err != nil || len(p.result.Changes) == 0 {
		return err
	}
	return audit.Record(ctx, tx, p.actor, audit.Subject{CompanyID: p.company.ID, Type: "company", ID: p.company.ID}, "applied", struct {
		Changes    int    `json:"changes"`
		LockDigest string `json:"lockDigest"`
	}{len(p.result.Changes), manifest.Digest(lock)})
}

func (p *plan) refuseDrift(drift []string) error {
	if !p.in.Locked || len(drift) == 0 {
		return nil
	}
	return fault.New(fault.Conflict, "the lock is out of date, so nothing was applied; apply without --locked to take these changes:\n  %s",
		strings.Join(drift, "\n  ")).With(struct {
		Drift []string `json:"drift"`
	}{drift})
}
