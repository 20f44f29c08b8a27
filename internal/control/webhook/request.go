package webhook

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/signature"
	"github.com/belay/belay/internal/jsonx"
)

const timeLimit = 10 * time.Second

// client follows no redirect, since only the operator chooses where a notice goes.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// request is one attempt.
type request struct {
	url, key, deliveryID string
	body                 []byte
}

// post returns an error that anyone in the company may read: it holds neither the URL's path nor the answer's body.
func (r request) post(ctx context.Context, limit time.Duration) (status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	out, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(r.body))
	if err != nil {
		return 0, errors.New("the url cannot be used; set it again")
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	out.Close, out.Header = true, http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"Belay"}, "X-Belay-Delivery": {r.deliveryID},
		"X-Belay-Timestamp": {timestamp}, "X-Belay-Signature": {"sha256=" + hex.EncodeToString(signature.Sign(r.key, timestamp, r.body))},
	}
	response, err := client.Do(out)
	if errors.Is(err, context.DeadlineExceeded) {
		return 0, fmt.Errorf("no answer within %s", limit)
	} else if withURL, ok := errors.AsType[*url.Error](err); ok {
		return 0, withURL.Err
	} else if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	switch status = response.StatusCode; status / 100 {
	case 2:
		return status, nil
	case 3:
		return status, fmt.Errorf("the answer was %d, and redirects are not followed; set the final url", status)
	default:
		return status, fmt.Errorf("the answer was %d", status)
	}
}

func render(format, deliveryID string, n notice.Notice) []byte {
	if format != "slack" {
		return jsonx.Bytes(struct {
			DeliveryID string        `json:"deliveryId"`
			Notice     notice.Notice `json:"notice"`
		}{deliveryID, n})
	}
	text := "*" + inert(n.Title) + "*\n"
	for line := range strings.Lines(inert(n.Detail)) {
		text += "> " + strings.TrimSuffix(line, "\n") + "\n"
	}
	return jsonx.Bytes(struct {
		Text        string `json:"text"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Text: text + "`" + markup.Replace(n.Command) + "`"})
}

var (
	// markup escapes Slack's own mentions and links, and keeps a text from posing as the command.
	markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'", "\r", "")
	// joint is where Slack, or a service that takes its format, would see a mention or a link in bare text.
	joint = regexp.MustCompile(`[@#:.\]]`)
)

// inert makes others' text unable to ping or to link. A space of no width breaks each joint.
func inert(text string) string { return markup.Replace(joint.ReplaceAllString(text, "$0\u200b")) }
