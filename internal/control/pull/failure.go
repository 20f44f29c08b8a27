package pull

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/stringx"
)

const (
	// maxBackOff is the longest wait after a failure, in polls.
	maxBackOff = 10
	// outagePolls is how long a forge may be out of reach, in polls, before a person is told.
	outagePolls     = 120
	maxProblemBytes = 1000
)

// failure is a run of failed attempts.
type failure struct {
	Count int       `json:"count"`
	Since time.Time `json:"since"`
	// Notice is the subject of the notice that tells of it, if one does.
	Notice string `json:"notice,omitempty"`
}

// problem is an error as a person should hear of it.
type problem struct {
	text string
	// notice has no subject if the problem is only the issue's, or the forge's as a whole.
	notice notice.Draft
	// passes is set if waiting is enough. retryAt may say for how long.
	passes  bool
	retryAt time.Time
}

// explain finds the cause of an error. A credential or a repository has one notice, however many issues it holds up.
func (a account) explain(ctx context.Context, err error) problem {
	p := problem{text: err.Error()}
	refusal, fromForge := errors.AsType[*forge.Error](err)
	switch {
	case fromForge && refusal.Cause == forge.RateLimited:
		p.passes, p.retryAt = true, refusal.RetryAt
		p.text = fmt.Sprintf("the forge %s limits the rate of requests, so Belay waits until %s", a.forge.Name,
			p.retryAt.UTC().Format("15:04 UTC"))
	case fromForge && refusal.Cause == forge.Unavailable:
		p.passes, p.text = true, "the forge "+a.forge.Name+" does not answer: "+p.text
	case fault.Is(err, fault.CredentialMissing) && a.owner != nobody:
		p.notice = a.credentialNotice(fmt.Sprintf("The forge %s needs a credential for %s", a.forge.Name, a.whose(ctx)))
	case fromForge && refusal.Cause == forge.Unauthorized:
		p.notice = a.credentialNotice(fmt.Sprintf("The forge %s no longer accepts the credential of %s", a.forge.Name, a.login))
		p.text = fmt.Sprintf("the forge %s no longer accepts the credential of %s (%s); `%s` gives a new one", a.forge.Name, a.login, err,
			a.loginCommand())
	case fromForge && refusal.Cause == forge.NotFound && a.repositoryIsGone(ctx):
		p.text = fmt.Sprintf("%s is gone from the forge %s, or hidden from %s; restore it or the access, or cancel its issues", a.repo,
			a.forge.Name,
			a.login)
		p.notice = notice.Draft{
			SubjectID: a.repositorySubject(), Command: "belay forge show " + shellName(a.forge),
			Title: fmt.Sprintf("The repository %s cannot be found on the forge %s", a.repo, a.forge.Name),
		}
	case fromForge && refusal.Cause == forge.Forbidden:
		p.text = fmt.Sprintf("the forge %s refused %s: %s; give the account, or its token, that permission", a.forge.Name, a.login, err)
	case fromForge:
		p.text = "the forge " + a.forge.Name + " answered: " + p.text
	case fault.Is(err, fault.Unavailable):
		p.passes = true
	case fault.Is(err, fault.Internal):
		p.passes, p.text = true, control.PublicError(ctx, a.service.Log, err, "cannot follow a forge").Message
	}
	p.text = stringx.Clip(stringx.Storable(p.text), maxProblemBytes)
	return p
}

func (a account) credentialNotice(title string) notice.Draft {
	return notice.Draft{SubjectID: credentialSubject(a.forge.ID, a.owner), Title: title, Command: a.loginCommand()}
}

func (a account) repositorySubject() string {
	return credentialSubject(a.forge.ID, a.owner) + "/" + strings.ToLower(a.repo.String())
}

func (a account) repositoryIsGone(ctx context.Context) bool {
	_, err := a.client.Repository(ctx, a.repo)
	return forge.Is(err, forge.NotFound)
}

// asFault is explain for a caller of the API.
func (a account) asFault(ctx context.Context, err error) error {
	if _, fromForge := errors.AsType[*forge.Error](err); !fromForge {
		return err
	}
	p := a.explain(ctx, err)
	if p.passes {
		return fault.New(fault.Unavailable, "%s", p.text)
	}
	return fault.New(fault.Conflict, "%s", p.text)
}

// tell counts a failure, and raises its notice unless waiting may still be enough. fallback is for a cause with no notice of its own.
func (a account) tell(ctx context.Context, tx *store.Tx, f *failure, p problem, fallback notice.Draft) error {
	if f.Count++; f.Count == 1 {
		f.Since = time.Now()
	}
	draft := p.notice
	switch {
	case p.passes && (!p.retryAt.IsZero() || time.Since(f.Since) < outagePolls*a.service.Poll):
		return nil
	case p.passes && a.forge.ID != "":
		draft = notice.Draft{SubjectID: a.forge.ID + "/outage", Title: "Work on the forge " + a.forge.Name + " is held up"}
		draft.Command = "belay forge show " + shellName(a.forge)
	case draft.SubjectID == "":
		draft = fallback
	}
	if f.Notice != "" && f.Notice != draft.SubjectID {
		if err := notice.Clear(ctx, tx, f.Notice, notice.Forge); err != nil {
			return err
		}
	}
	f.Notice = draft.SubjectID
	draft.CompanyID, draft.Kind, draft.Detail = fallback.CompanyID, notice.Forge, p.text
	return notice.Raise(ctx, tx, draft)
}

// fail notes why the turn that began at a revision has left the link out of date, and when to try again. If the cause is a refusal or
// a rate limit, and there is a newer revision, a person may have mended it meanwhile: the link stays due, and its next turn finds out.
func (w *work) fail(ctx context.Context, revision int64, cause error) error {
	p := w.explain(ctx, cause)
	return w.update(ctx, func(ctx context.Context, tx *store.Tx) error {
		if (!p.passes || !p.retryAt.IsZero()) && w.Revision != revision {
			return nil
		}
		own := notice.Draft{
			CompanyID: w.CompanyID, SubjectID: w.ID, IssueID: w.IssueID, Command: "belay issue show " + w.issue.Identifier,
			Title: fmt.Sprintf("%s is not up to date on its forge: %s", w.issue.Identifier, w.issue.Title),
		}
		if w.role() == issue.LinkPull {
			own.Command = "belay issue pr " + w.issue.Identifier
		}
		if err := w.tell(ctx, tx, &w.Failure, p, own); err != nil {
			return err
		}
		wait := w.service.Poll * time.Duration(min(1<<min(w.Failure.Count-1, maxBackOff), maxBackOff))
		if w.RetryAt = tx.Now + wait.Milliseconds(); !p.retryAt.IsZero() {
			w.RetryAt = max(p.retryAt.UnixMilli(), tx.Now+earlyPollGap.Milliseconds())
		}
		return w.showPull(ctx, tx, func(pull *issue.PullRequest) { pull.Problem = p.text })
	})
}

// recover undoes fail.
func (w *work) recover(ctx context.Context, tx *store.Tx) error {
	subject := w.Failure.Notice
	w.Failure, w.RetryAt = failure{}, 0
	if subject != "" {
		if err := notice.Clear(ctx, tx, subject, notice.Forge); err != nil {
			return err
		}
	}
	return w.showPull(ctx, tx, func(pull *issue.PullRequest) { pull.Problem = "" })
}

// retryAll gives each of the company's links another turn, after a change that may have mended the cause of a failure.
func retryAll(ctx context.Context, tx *store.Tx, companyID string) error {
	tx.Notify(store.TopicForges)
	return tx.TouchCompanyForgeLinks(ctx, companyID)
}
