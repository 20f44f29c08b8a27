package forgehttp

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/belay/belay/internal/forge"
)

// send returns a success or a 304, after following the redirects of a GET. They may lead to another host only if mayLeave is set.
func (s *Server) send(request *http.Request, authorization string, mayLeave bool) (*http.Response, error) {
	request.Header.Set("User-Agent", "belay")
	request.GetBody = nil // without it, net/http cannot send a write again
	for range maxRedirects + 1 {
		if err := s.currentLimit(); err != nil {
			return nil, err
		}
		atForge := s.isOrigin(request.URL)
		request.Header.Del("Authorization")
		if atForge {
			request.Header.Set("Authorization", authorization)
		}
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil {
			return nil, noAnswer(request, err)
		}
		if response.StatusCode < http.StatusMultipleChoices || response.StatusCode == http.StatusNotModified {
			return response, nil
		}
		next, err := response.Location()
		if response.StatusCode >= http.StatusBadRequest || err != nil {
			return nil, s.refusal(request, response, authorization)
		}
		response.Body.Close()
		switch {
		case request.Method != http.MethodGet:
			return nil, Errorf(forge.Refused, "%s was redirected, and a write is not sent twice: the repository may have a new name",
				describe(request))
		case !s.isOrigin(next) && (!mayLeave || next.Scheme != "https" && next.Scheme != s.origin.Scheme):
			return nil, Errorf(forge.Refused, "%s was redirected to %s://%s: check the forge's URL", describe(request), next.Scheme, next.Host)
		}
		request = request.Clone(request.Context())
		request.URL, request.Host = next, ""
	}
	return nil, Errorf(forge.Unavailable, "%s was redirected more than %d times", describe(request), maxRedirects)
}

func (s *Server) isOrigin(address *url.URL) bool {
	return address.Scheme == s.origin.Scheme && strings.EqualFold(address.Host, s.origin.Host)
}

// describe leaves out the query, where a signed link has its secret.
func describe(request *http.Request) string {
	return request.Method + " " + request.URL.Host + request.URL.EscapedPath()
}
