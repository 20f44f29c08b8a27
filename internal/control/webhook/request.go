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

// request is the HTTP request of one delivery attempt.
type request struct {
	url, key, deliveryID string
	body                 []byte
}

// post signs and sends the request. Its error is safe to show to anyone in the company, since it includes neither the URL's
// path, which may be a credential, nor the response's body.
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
	if format != formatSlack {
		return jsonx.Bytes(struct {
			DeliveryID string        `json:"deliveryId"`
			Notice     notice.Notice `json:"notice"`
		}{deliveryID, n})
	}
	text := "*" + escapeForSlack(n.Title) + "*\n"
	for line := range strings.Lines(escapeForSlack(n.Detail)) {
		text += "> " + strings.TrimSuffix(line, "\n") + "\n"
	}
	return jsonx.Bytes(struct {
		Text        string `json:"text"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Text: text + "`" + slackEscaper.Replace(n.Command) + "`"})
}

var (
	// slackEscaper escapes Slack's syntax for mentions and links. It also replaces backticks, so that a notice's text cannot
	// imitate the command that is shown below it.
	slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'", "\r", "")
	// autoLinkCharacter matches the characters that make Slack, or a compatible service, detect a mention or a link in plain text.
	autoLinkCharacter = regexp.MustCompile(`[@#:.\]]`)
)

// escapeForSlack keeps untrusted text from mentioning people or forming links. It inserts a zero-width space after each
// autoLinkCharacter.
func escapeForSlack(text string) string {
	return slackEscaper.Replace(autoLinkCharacter.ReplaceAllString(text, "$0\u200b"))
}
