package forgetest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"
)

const (
	restPrefix    = "/api/v3"
	hourlyLimit   = 5000
	maxBodyRunes  = 65536
	maxTitleRunes = 256
)

// call is one REST request, with what its path names.
type call struct {
	*http.Request
	site
	body   []byte
	header http.Header
	user   *account
	repo   *repository
	issue  *issue
}

// operation is a REST route. Its handler's answer is sent as JSON, unless it is a string or nil.
type operation struct {
	// method and path are as in GitHub's API description.
	method, path string
	status       int
	// forApp is set if the caller is an App itself, which signs a JWT.
	forApp bool
	handle func(*standIn, *call) (any, error)
}

// apiError is a refusal in GitHub's shape.
type apiError struct {
	status  int
	message string
	details []any
}

func (e *apiError) Error() string { return fmt.Sprint(e.message, e.details) }

var errNotFound = &apiError{status: http.StatusNotFound, message: "Not Found"}

func forbidden(message string) error {
	return &apiError{status: http.StatusForbidden, message: message}
}

func invalid(message string) error {
	return &apiError{http.StatusUnprocessableEntity, "Validation Failed", []any{object{"code": "custom", "message": message}}}
}

func invalidField(name string) error {
	return &apiError{http.StatusUnprocessableEntity, "Validation Failed", []any{object{"code": "invalid", "field": name}}}
}

// unprocessable is the simpler shape in which a review is refused.
func unprocessable(message string) error {
	return &apiError{http.StatusUnprocessableEntity, "Unprocessable Entity", []any{message}}
}

func (s *standIn) handler() http.Handler {
	api := http.NewServeMux()
	for _, op := range operations() {
		// A ref is the one parameter that may hold slashes.
		pattern := op.method + " " + restPrefix + strings.Replace(op.path, "/git/ref/{ref}", "/git/ref/{ref...}", 1)
		api.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serveREST(w, r, op) })
	}
	api.HandleFunc("POST /api/graphql", s.serveGraphQL)
	api.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.tb.Errorf("the GitHub stand-in has no route for %s %s", r.Method, r.URL)
		writeError(w, errNotFound)
	})
	web := http.NewServeMux()
	web.HandleFunc("/{owner}/{repo}/{rest...}", s.serveGit)
	web.HandleFunc("GET /logs/download/{secret}", s.serveLog)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/api/") {
			api.ServeHTTP(w, r)
		} else {
			web.ServeHTTP(w, r)
		}
	})
}

func (s *standIn) serveREST(w http.ResponseWriter, r *http.Request, op operation) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the sender has gone
	}
	answer := httptest.NewRecorder()
	c := &call{Request: r, site: site("http://" + r.Host), body: body, header: answer.Header()}
	describable := s.answer(answer, c, op)
	if s.description != nil {
		err := s.description.checkRequest(op, r, body)
		if err == nil && describable {
			err = s.description.checkAnswer(op, r, answer)
		}
		if err != nil {
			s.tb.Errorf("%s %s breaks GitHub's API description: %.2000v", r.Method, r.URL, err)
		}
	}
	relay(w, answer)
}

// answer reports false for an answer that GitHub gives but its description leaves out: a diff, or a pull request from a deleted fork.
func (s *standIn) answer(w http.ResponseWriter, c *call, op operation) (describable bool) {
	defer s.lock()()
	var value any
	err := s.resolve(c, op)
	if err == nil {
		value, err = op.handle(s, c)
	}
	if err == nil && c.Method == http.MethodGet && op.status == http.StatusOK {
		etag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(append(encode(value), c.Header.Get("Authorization")...)))
		c.header.Set("ETag", etag)
		if c.Header.Get("If-None-Match") == etag {
			c.header.Del("Link")
			w.WriteHeader(http.StatusNotModified)
			return true
		}
	}
	countRequest(c.header, c.user)
	text, isText := value.(string)
	switch {
	case err != nil:
		writeError(w, err)
	case isText:
		_, _ = io.WriteString(w, text) // into memory
		return false
	case value == nil:
		w.WriteHeader(op.status)
	default:
		writeJSON(w, op.status, value)
	}
	return c.issue == nil || c.issue.pull == nil || !c.issue.pull.headRepo.deleted
}

// countRequest only reports the limit. A test that wants it reached intercepts with RateLimit.
func countRequest(header http.Header, user *account) {
	if user == nil {
		return
	}
	user.counted++
	header.Set("X-RateLimit-Limit", strconv.Itoa(hourlyLimit))
	header.Set("X-RateLimit-Used", strconv.Itoa(user.counted))
	header.Set("X-RateLimit-Remaining", strconv.Itoa(max(hourlyLimit-user.counted, 1)))
	header.Set("X-RateLimit-Reset", strconv.FormatInt(now().Truncate(time.Hour).Add(time.Hour).Unix(), 10))
}

func writeError(w http.ResponseWriter, err error) {
	refusal, ok := errors.AsType[*apiError](err)
	if !ok {
		refusal = &apiError{status: http.StatusInternalServerError, message: err.Error()}
	}
	body := object{"message": refusal.message, "documentation_url": "https://docs.github.com/rest"}
	if refusal.details != nil {
		body["errors"] = refusal.details
	}
	writeJSON(w, refusal.status, body)
}

// resolve finds the caller, and the repository and issue in the path.
func (s *standIn) resolve(c *call, op operation) (err error) {
	if c.user, err = s.authenticate(c.Request, op.forApp); err != nil || c.PathValue("repo") == "" {
		return err
	}
	owner, name := c.PathValue("owner"), c.PathValue("repo")
	if c.repo = s.findRepo(owner, name); c.repo == nil || c.repo.accessOf(c.user) == "" {
		return errNotFound
	}
	if !strings.EqualFold(name, c.repo.name) {
		c.header.Set("Location", string(c.site)+strings.Replace(c.URL.RequestURI(), owner+"/"+name, c.repo.fullName(), 1))
		if c.Method == http.MethodGet {
			return &apiError{status: http.StatusMovedPermanently, message: "Moved Permanently"}
		}
		return &apiError{status: http.StatusTemporaryRedirect, message: "Moved Permanently"}
	}
	if c.Method != http.MethodGet && c.repo.archived && !strings.HasSuffix(op.path, "/forks") {
		return forbidden("Repository was archived so is read-only.")
	}
	if text := cmp.Or(c.PathValue("issue_number"), c.PathValue("pull_number")); text != "" {
		number, _ := strconv.Atoi(text) // 0 is not found
		if number < 1 || number > len(c.repo.issues) || c.PathValue("pull_number") != "" && c.repo.issues[number-1].pull == nil {
			return errNotFound
		}
		c.issue = c.repo.issues[number-1]
	}
	return nil
}

func (c *call) id(parameter string) int64 {
	id, _ := strconv.ParseInt(c.PathValue(parameter), 10, 64) // nothing has the id 0
	return id
}

// since is the zero time if the query has none.
func (c *call) since() time.Time {
	since, _ := time.Parse(time.RFC3339, c.URL.Query().Get("since"))
	return since
}

func (c *call) decode(input any) error {
	var text struct{ Body string }
	if json.Unmarshal(c.body, input) != nil || json.Unmarshal(c.body, &text) != nil {
		return &apiError{status: http.StatusBadRequest, message: "Problems parsing JSON"}
	}
	if len([]rune(text.Body)) > maxBodyRunes {
		return invalid("Body is too long (maximum is 65536 characters)")
	}
	return nil
}

// pageOf renders the page that the call asks for, of the items that keep accepts, and sets the Link header.
func pageOf[T any](c *call, all []T, keep func(T) bool, render func(T) object) (page []object, total int) {
	query := c.URL.Query()
	size, _ := strconv.Atoi(query.Get("per_page")) // 0 takes the default
	number, _ := strconv.Atoi(query.Get("page"))
	size, number = min(cmp.Or(size, 30), 100), max(number, 1)
	page = []object{}
	for _, item := range all {
		if keep != nil && !keep(item) {
			continue
		}
		if total/size == number-1 {
			page = append(page, render(item))
		}
		total++
	}
	if total > number*size {
		query.Set("page", strconv.Itoa(number+1))
		c.header.Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, c.site, c.URL.Path, query.Encode()))
	}
	return page, total
}

// listOf is pageOf for an answer that is only the list.
func listOf[T any](c *call, all []T, keep func(T) bool, render func(T) object) (any, error) {
	page, _ := pageOf(c, all, keep, render)
	return page, nil
}
