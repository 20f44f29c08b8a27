package gitea

import (
	"encoding/json"
	"html"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
)

func FuzzNoWrittenTextChangesWhichBodyIsRead(f *testing.F) {
	f.Add("Fix the ", "old", "new &amp; <b>bold</b>\r\n", "Pat", uint8(3), uint8(1), uint8(9))
	f.Add("&l", "</span>", "t;<span class='gd'>a</span>", ` datetime="2001-01-01T00:00:00Z"`, uint8(4), uint8(2), uint8(0))
	f.Add("", "", "", deletedMark, uint8(2), uint8(0), uint8(9))
	f.Add("a", "b", "c", "Pat", uint8(3), uint8(2), uint8(1))
	f.Add("a", "b", "c", "Pat", uint8(maxRevisions), uint8(5), uint8(30))
	// pages has the answers by the revision that is asked for. The list names none.
	var pages atomic.Pointer[map[string]any]
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := json.NewEncoder(w).Encode((*pages.Load())[path.Base(r.URL.Path)+r.URL.Query().Get("history_id")]); err != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	f.Cleanup(web.Close)
	server, err := forgehttp.New(web.URL)
	if err != nil {
		f.Fatal(err)
	}
	c := &client{server: server, url: web.URL, token: "token"}
	hour := func(n int) time.Time { return time.Date(2026, 1, 1, n, 0, 0, 0, time.FixedZone("", 3600)) }
	f.Fuzz(func(t *testing.T, kept, removed, added, author string, count, asked, deleted uint8) {
		if !utf8.ValidString(kept) || !utf8.ValidString(added) {
			return
		}
		// Revision i is made at hour i, and its text ends with i.
		last := int(count-1) % maxRevisions
		answers := map[string]any{}
		var list []revision
		for i := range last + 1 {
			label := "<strong>" + html.EscapeString(author) + "</strong> "
			if i == int(deleted) {
				label += "<i " + deletedMark + ">deleted</i>"
			}
			label += `<relative-time datetime="` + html.EscapeString(hour(i).Format(time.RFC3339)) + `"></relative-time>`
			list = slices.Insert(list, 0, revision{ID: int64(i), Label: label})
			answers["detail"+strconv.Itoa(i)] = map[string]string{"diffHtml": "<pre class='chroma'>" + html.EscapeString(kept) +
				"<span class='gd'>" + html.EscapeString(removed) + "</span><span class='gi'>" + html.EscapeString(added) + "</span>" +
				strconv.Itoa(i) + "</pre>"}
		}
		answers["list"] = map[string]any{"results": list}
		pages.Store(&answers)
		issue := &sdk.Issue{Index: 1, Body: kept + added + strconv.Itoa(last)}
		body, known, err := c.bodyAt(t.Context(), forge.Repo{Owner: "team", Name: "shop"}, issue, hour(int(asked)))
		current := min(max(int(asked)-1, 0), last)
		isShown := last > 0 && (current == last || last+1 < maxRevisions && current != int(deleted))
		if err != nil || known != isShown || known && body != kept+added+strconv.Itoa(current) {
			t.Errorf("revision %d of %d is read as %q, %v, %v", current, last, body, known, err)
		}
	})
}
