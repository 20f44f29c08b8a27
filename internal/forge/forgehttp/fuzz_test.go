package forgehttp

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzARefusalKeepsItsWordsOnOneLineWithoutTheToken(f *testing.F) {
	const token = "s3cret-token"
	f.Add(`{"message":"Validation Failed","errors":[{"field":"head","code":"invalid"},"no commits",1]}`, "A pull request exists")
	f.Add("bad token "+token+"\r\n", "\x00")
	f.Add(`{"message":"\u00733cret-token"}`, "")
	f.Add(" <html><h1>502</h1></html>", "line\nbreak")
	f.Add(strings.Repeat("a\xff", 200), "")
	f.Add("s3cret\x00-token", "")
	server, err := New("https://forge.invalid")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, body, detail string) {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://forge.invalid/user", nil)
		response := &http.Response{StatusCode: http.StatusUnprocessableEntity, Body: io.NopCloser(strings.NewReader(body))}
		said := server.refusal(request, response, "token "+token).Error()
		if strings.Contains(said, token) || strings.ContainsFunc(said, unicode.IsControl) || !utf8.ValidString(said) ||
			!strings.Contains(said, "(422 for ") {
			t.Errorf("got %q", said)
		}
		if !utf8.ValidString(body) || !utf8.ValidString(detail) || detail == "" {
			return
		}
		answer, err := json.Marshal(map[string]any{"message": "a" + body, "errors": []any{detail, nil, map[string]string{"message": detail}}})
		if words := wordsOf(answer); err != nil || words != "a"+body+": "+detail+": "+detail {
			t.Errorf("%s gives %q, %v", answer, words, err)
		}
	})
}
