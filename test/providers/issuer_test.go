//go:build integration

package providers

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

// issuer is a vendor's sign-in service on loopback. Claude Code and Gemini CLI have no setting for its address,
// so it is also their HTTPS proxy, and answers every tunnel itself. Nothing goes further.
type issuer struct {
	url, caFile string
	// rotates makes each refresh token work once, and a second use revoke the login. Google's do not rotate.
	rotates bool
	// asked is closed by the first refresh request, once its refresh token has been used up.
	asked chan struct{}

	mu sync.Mutex
	// generation counts the refreshes, and reused the spent tokens that were offered again.
	generation, reused int
	// held keeps the answers to refreshes back until it is closed. It may be nil.
	held chan struct{}
}

func startIssuer(t *testing.T, k kind, modelURL string) *issuer {
	i := &issuer{rotates: k.provider != "acp", asked: make(chan struct{})}
	mux := http.NewServeMux()
	for _, path := range []string{"auth.openai.com/oauth/token", "platform.claude.com/v1/oauth/token", "oauth2.googleapis.com/token"} {
		mux.HandleFunc("POST "+path, i.refresh)
	}
	mux.HandleFunc("POST oauth2.googleapis.com/tokeninfo", answering(M{"expires_in": 3600, "scope": "openid"}))
	mux.HandleFunc("POST /v1internal:loadCodeAssist", answering(M{"currentTier": M{"id": "standard-tier"}, "cloudaicompanionProject": "p"}))
	mux.HandleFunc("POST /v1internal:streamGenerateContent", codeAssist(modelURL))

	secure := httptest.NewUnstartedServer(mux)
	secure.TLS = &tls.Config{Certificates: []tls.Certificate{i.certify(t)}}
	secure.StartTLS()
	t.Cleanup(secure.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if host, _, _ := net.SplitHostPort(r.Host); r.Method == http.MethodConnect && issuerHosts[host] {
			tunnel(w, secure.Listener.Addr().String())
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	i.url = proxy.URL
	return i
}

var issuerHosts = map[string]bool{
	"auth.openai.com": true, "platform.claude.com": true, "oauth2.googleapis.com": true, "cloudcode-pa.googleapis.com": true,
}

// certify makes a certificate for the issuer's hosts, and saves it where a run can be told to trust it.
func (i *issuer) certify(t *testing.T) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "Belay's tests"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	for host := range issuerHosts {
		template.DNSNames = append(template.DNSNames, host)
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	i.caFile = filepath.Join(testenv.TempDir(t), "ca.pem")
	servertest.WriteFile(t, i.caFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func tunnel(w http.ResponseWriter, address string) {
	far, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(far, buffered); _ = far.Close() }()
	_, _ = io.Copy(near, far)
}

func (i *issuer) refresh(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var offered struct {
		Token string `json:"refresh_token"`
	}
	if json.Unmarshal(body, &offered) != nil {
		form, _ := url.ParseQuery(string(body))
		offered.Token = form.Get("refresh_token")
	}
	i.mu.Lock()
	if offered.Token != i.refreshToken(i.generation) || i.reused > 0 {
		i.reused++
		i.mu.Unlock()
		http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
		return
	}
	i.generation++
	generation, held := i.generation, i.held
	i.mu.Unlock()
	if generation == 1 {
		close(i.asked)
	}
	if held != nil {
		<-held
	}
	answering(M{
		"id_token": jwt("id", 0), "access_token": accessToken(generation), "refresh_token": i.refreshToken(generation),
		"expires_in": 36000, "token_type": "Bearer", "scope": "user:inference",
	})(w, r)
}

// hold keeps the answers to refreshes back until release is called.
func (i *issuer) hold(t *testing.T) (release func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	held := make(chan struct{})
	i.held, release = held, sync.OnceFunc(func() { close(held) })
	t.Cleanup(release)
	return release
}

func (i *issuer) wantRefreshes(t *testing.T, n int) {
	t.Helper()
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.generation != n || i.reused != 0 {
		t.Errorf("the vendor saw %d refreshes and %d spent tokens, want %d and 0", i.generation, i.reused, n)
	}
}

func (i *issuer) refreshToken(generation int) string {
	if !i.rotates {
		generation = 0
	}
	return fmt.Sprintf("invented-refresh-token-%d", generation)
}

// accessToken returns the token after that many refreshes. Only that of generation 0 has expired.
func accessToken(generation int) string {
	if generation == 0 {
		return jwt("access-0", 1)
	}
	return jwt(fmt.Sprint("access-", generation), 9999999999)
}

// jwt has the claims that Codex reads. The other programs take any text.
func jwt(id string, expires int64) string {
	part := func(value M) string { return base64.RawURLEncoding.EncodeToString([]byte(servertest.Encode(value))) }
	account := M{"chatgpt_account_id": "account", "chatgpt_user_id": "user", "chatgpt_plan_type": "plus"}
	return part(M{"alg": "none"}) + "." + part(M{"jti": id, "exp": expires, "https://api.openai.com/auth": account}) + ".invented"
}

func answering(body M) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, servertest.Encode(body))
	}
}

// codeAssist serves the API that Gemini CLI uses when signed in. Its requests wrap those of the Gemini API, so it unwraps
// them for the scripted model.
func codeAssist(modelURL string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var envelope struct{ Request json.RawMessage }
		_ = json.NewDecoder(r.Body).Decode(&envelope) // the model fails the test on what it cannot read
		target := modelURL + "/v1beta/models/scripted:streamGenerateContent"
		request, _ := http.NewRequestWithContext(r.Context(), http.MethodPost, target, bytes.NewReader(envelope.Request))
		request.Header.Set("Authorization", r.Header.Get("Authorization"))
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer response.Body.Close()
		events, _ := io.ReadAll(response.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		for line := range strings.Lines(string(events)) {
			if data, found := strings.CutPrefix(strings.TrimSpace(line), "data: "); found {
				_, _ = fmt.Fprintf(w, "data: {\"response\":%s}\n\n", data)
			}
		}
	}
}
