//go:build integration

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	clients = 16
	turns   = 8
	turn    = 500 * time.Millisecond
	// sentence is the text of every comment, and what the echo is sent.
	sentence = `{"body":"The north face is dry, and the second pitch needs a longer rope than we brought."}`
)

// serveEcho is the baseline: it decodes a JSON body and encodes it again. Given a driver and a database, it also stores the
// body in a durable commit.
func serveEcho(database []string) {
	store := func(string) error { return nil }
	if len(database) == 2 {
		store = openEchoStore(database[0], database[1])
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println("http://" + listener.Addr().String())
	panic(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var message struct {
			Body string `json:"body"`
		}
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if err := store(message.Body); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(message)
	})))
}

func startEcho(b *testing.B, database ...string) *process {
	self, err := os.Executable()
	check(b, err)
	return launch(b, nil, self, append([]string{echoArgument}, database...)...)
}

var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}

// send fails unless the answer is a success that holds the text want.
func send(method, url, token, body, want string) ([]byte, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	return sendRequest(request, want)
}

func sendRequest(request *http.Request, want string) ([]byte, error) {
	response, err := web.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode >= 300 || !bytes.Contains(answer, []byte(want))) {
		err = fmt.Errorf("%s %s: %d %.300s", request.Method, request.URL, response.StatusCode, answer)
	}
	return answer, err
}

// load is one kind of request to one process.
type load struct {
	to      *process
	request func(client int) ([]byte, error)

	done      atomic.Int64
	took, cpu time.Duration
}

func (l *load) takeTurn(b *testing.B) {
	var all errgroup.Group
	began, cpu := time.Now(), l.to.cpu()
	for client := range clients {
		all.Go(func() error {
			for ; time.Since(began) < turn; l.done.Add(1) {
				if _, err := l.request(client); err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(b, all.Wait())
	l.took, l.cpu = l.took+time.Since(began), l.cpu+l.to.cpu()-cpu
}

func (l *load) rate() float64 { return float64(l.done.Load()) / l.took.Seconds() }

// besideEcho loads the echo server and Belay alternately, so that both see the same machine load.
func (s *site) besideEcho(b *testing.B, request func(client int) ([]byte, error)) {
	bare := startEcho(b)
	url := strings.TrimSpace(bare.first)
	echo := &load{to: bare, request: func(int) ([]byte, error) { return send(http.MethodPost, url, s.token, sentence, "rope") }}
	belay := &load{to: s.process, request: request}
	defer s.profile(b, 2*turns*turn)()
	for b.Loop() {
		for range turns {
			echo.takeTurn(b)
			belay.takeTurn(b)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(echo.rate(), "echo/s")
	b.ReportMetric(belay.rate(), "belay/s")
	b.ReportMetric(belay.rate()/echo.rate(), "ratio")
	b.ReportMetric(float64(echo.cpu.Microseconds())/float64(echo.done.Load()), "echo-cpu-µs")
	b.ReportMetric(float64(belay.cpu.Microseconds())/float64(belay.done.Load()), "belay-cpu-µs")
}
