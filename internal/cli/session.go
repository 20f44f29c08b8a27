package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/route"
)

// session is a command's connection to a server.
type session struct {
	*client.Client
	app  *app
	home home.Home
	// attached is a shared lock that keeps an idle background server from stopping while the command runs.
	attached *home.Lock
	// startedPID is the background server's process id, if this command started it.
	startedPID int
	companyID  string
	// endDiskWatch is nil unless watchDisk was called.
	endDiskWatch func()
}

func homeDir() (string, error) {
	if dir := os.Getenv("BELAY_HOME"); dir != "" {
		return dir, nil
	}
	userHome, err := os.UserHomeDir()
	if err != nil {
		return "", fault.New(fault.Usage, "neither BELAY_HOME nor HOME is set; set one")
	}
	return filepath.Join(userHome, ".belay"), nil
}

func openHome() (home.Home, error) {
	dir, err := homeDir()
	if err != nil {
		return "", err
	}
	return home.Open(dir)
}

// connect connects to the server at BELAY_URL or, if that is unset, to the local server for BELAY_HOME. It starts the local
// server if needed, unless a.readOnly is set.
func (a *app) connect(ctx context.Context) (*session, error) {
	url, token := os.Getenv("BELAY_URL"), cmp.Or(os.Getenv("BELAY_TOKEN"), os.Getenv("BELAY_RUN_TOKEN"))
	if url != "" && token != "" {
		s := &session{Client: client.New(url, token), app: a}
		s.watchDisk(ctx)
		return s, nil
	}
	if a.readOnly {
		return a.lookAtOwnServer(url, token)
	}
	h, err := openHome()
	if err != nil {
		return nil, err
	}
	s := &session{app: a, home: h}
	if s.attached, err = h.Attach(); err != nil {
		return nil, err
	}
	if url == "" {
		url, err = s.ensureServer(ctx)
	} else {
		err = requireOwnServer(h, url)
	}
	if err == nil && token == "" {
		if token, err = h.Read(home.OperatorTokenFile); err != nil {
			err = fmt.Errorf("cannot read the operator's token: %w; restart the server to make a new one", err)
		}
	}
	if err != nil {
		s.close()
		return nil, err
	}
	s.Client = client.New(url, token)
	s.watchDisk(ctx)
	return s, nil
}

var errNoServer = errors.New("no server is running")

// lookAtOwnServer connects to the local server for BELAY_HOME only if it is already running. It takes no lock, so it never
// waits for a server that is starting or stopping.
func (a *app) lookAtOwnServer(url, token string) (*session, error) {
	dir, err := homeDir()
	if err != nil {
		return nil, err
	}
	h := home.Home(dir)
	if url != "" {
		if err := requireOwnServer(h, url); err != nil {
			return nil, err
		}
	}
	running, err := h.Running()
	if running == nil || err != nil {
		return nil, cmp.Or(err, errNoServer)
	}
	if token == "" {
		token, err = h.Read(home.OperatorTokenFile)
	}
	return &session{Client: client.New(running.URL, token), app: a}, err
}

// requireOwnServer fails unless url is the address of the local server for h, so that the operator's token is never sent to
// a different server.
func requireOwnServer(h home.Home, url string) error {
	running, err := h.Running()
	if err != nil {
		return err
	}
	if running == nil || strings.Replace(strings.TrimRight(url, "/"), "//localhost:", "//127.0.0.1:", 1) != running.URL {
		return fault.New(fault.Usage, "BELAY_URL is not the server of %s, so its token is needed; set BELAY_TOKEN, or unset BELAY_URL", h)
	}
	return nil
}

func (s *session) close() {
	if s.endDiskWatch != nil {
		s.endDiskWatch()
	}
	if s.attached != nil {
		s.attached.Release()
	}
}

// lockSetup takes a lock so that two commands on one machine do not both create the same company, agent or project.
func (s *session) lockSetup() (release func(), err error) {
	if s.home == "" {
		return func() {}, nil
	}
	lock, err := s.home.LockSetup()
	if err != nil {
		return nil, err
	}
	return lock.Release, nil
}

// company returns the id of the company that the command acts on. If no company exists yet, it creates one, unless readOnly is set.
func (s *session) company(ctx context.Context) (string, error) {
	if s.companyID == "" {
		company, err := s.chooseCompany(ctx)
		if err != nil {
			return "", err
		}
		s.companyID = company.ID
	}
	return s.companyID, nil
}

// inCompany fills in a route's path: first the chosen company, if the route has one, and then params.
func inCompany[Body, Out any](
	ctx context.Context, s *session, at route.Endpoint[Body, Out], params ...string,
) (route.Request[Body, Out], error) {
	if !at.InCompany() {
		return at.At(params...), nil
	}
	companyID, err := s.company(ctx)
	return at.At(append([]string{companyID}, params...)...), err
}

func (a *app) wantedCompany() string { return cmp.Or(a.company, os.Getenv("BELAY_COMPANY")) }

func (s *session) chooseCompany(ctx context.Context) (org.Company, error) {
	release, err := s.lockSetup()
	if err != nil {
		return org.Company{}, err
	}
	defer release()
	companies, err := client.List(ctx, s.Client, route.ListCompanies.At(), client.All)
	if err != nil {
		return org.Company{}, err
	}
	demo := s.app.sample != ""
	if wanted := s.app.wantedCompany(); wanted != "" && !demo {
		company, err := pick(companies, "company", wanted, companyNoun.names)
		if fault.Is(err, fault.NotFound) {
			err = fmt.Errorf("%w; see `belay company list`", err)
		}
		return company, err
	}
	// The demo uses its own company, so that a person's first real task is TASK-1.
	if at := slices.IndexFunc(companies, func(c org.Company) bool { return demo == (c.IssuePrefix == demoCompany.IssuePrefix) }); at >= 0 {
		return companies[at], nil
	}
	if s.app.readOnly {
		return org.Company{}, fault.New(fault.NotFound, "there is no company yet")
	}
	draft := org.CompanyDraft{Name: "Personal", IssuePrefix: "TASK"}
	if demo {
		draft = demoCompany
	}
	return client.Send(ctx, s.Client, route.CreateCompany.At(), draft)
}

// listIn fetches at most limit items from a list route of the chosen company.
func listIn[T any](ctx context.Context, s *session, at route.Endpoint[route.None, control.Page[T]], limit int) ([]T, error) {
	request, err := inCompany(ctx, s, at)
	if err != nil {
		return nil, err
	}
	return client.List(ctx, s.Client, request, limit)
}

// sendIn calls a route of the chosen company.
func sendIn[Body, Out any](ctx context.Context, s *session, at route.Endpoint[Body, Out], body Body) (none Out, err error) {
	request, err := inCompany(ctx, s, at)
	if err != nil {
		return none, err
	}
	return client.Send(ctx, s.Client, request, body)
}

// shortID returns the last 8 characters of an id. It uses the end because an id starts with a timestamp, which is the same
// for ids created at about the same time.
func shortID(id string) string { return id[max(len(id)-8, 0):] }

var isShortID = regexp.MustCompile(`^[0-9a-fA-F]{8}$`).MatchString

// pick returns the only item that has a name equal to wanted, ignoring case. names returns an item's names, starting with
// its id. If no name matches, wanted is tried as a short id.
func pick[T any](items []T, kind, wanted string, names func(T) []string) (found T, err error) {
	var ids []string
	for _, item := range items {
		for _, name := range names(item) {
			if strings.EqualFold(name, strings.TrimSpace(wanted)) {
				found, ids = item, append(ids, names(item)[0])
				break
			}
		}
	}
	if len(ids) == 0 && isShortID(wanted) {
		for _, item := range items {
			if id := names(item)[0]; strings.EqualFold(shortID(id), wanted) {
				found, ids = item, append(ids, id)
			}
		}
	}
	switch len(ids) {
	case 0:
		return found, fault.New(fault.NotFound, "there is no %s %q", kind, wanted)
	case 1:
		return found, nil
	default:
		return found, fault.New(fault.Usage, "more than one %s is named %q; give its id: %s", kind, wanted, strings.Join(ids, " or "))
	}
}
