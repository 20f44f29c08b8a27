//go:build integration && linux

package faults

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

// agentArgument makes the test binary act as an agent, which sends the requests that the campaign dictates.
const agentArgument = "act-as-agent"

// greeting is the first message that an agent sends to the campaign.
type greeting struct {
	RunID, Issue, Home, Key string
	// Crowded says that a process of another run of the issue is alive.
	Crowded bool
}

// order is one request for an agent to send.
type order struct {
	// Path is a path of the run's tool endpoint or, if IdempotencyKey is set, of the server's API.
	Path, Body, IdempotencyKey string
	// ToModel makes Path a path of the model's gateway.
	ToModel bool
	// Say is printed first, and File written to workFile.
	Say, File string
	// Stubborn makes the agent ignore SIGTERM from now on. Exit makes it exit successfully instead of sending a request.
	Stubborn, Exit bool
	// Die makes the agent send itself SIGKILL at once, even during a request. The campaign thus never signals a process id,
	// which might have been reused.
	Die bool
}

// workFile has the issue in its name, so that branches merge without conflicts.
func workFile(issue string) string { return "work-" + issue + ".txt" }

// trailFile gains a line at each write of workFile, so a commit that has lost earlier work lacks a line.
func trailFile(issue string) string { return "trail-" + issue + ".txt" }

// writeWork begins with a draft, which needs new room on the disk even when the other two files do not.
func writeWork(issue, text string) error {
	draft := filepath.Join(os.Getenv("HOME"), "draft")
	if err := os.WriteFile(draft, []byte(text), 0o644); err != nil {
		return err
	}
	trail, err := os.OpenFile(trailFile(issue), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(trail, text)
	return errors.Join(err, trail.Close(), os.WriteFile(workFile(issue), []byte(text), 0o644), os.Remove(draft))
}

// answer is the result of an HTTP request, and also what an agent sends back for an order. If no complete response arrived,
// Status is 0 and Body is the error.
type answer struct {
	Status int
	Body   string
	// Dying is set in the last message of an agent that was ordered to die.
	Dying bool
	// DiskFull says that the agent could not write its files, and so sent no request.
	DiskFull bool
}

func actAsAgent(campaignAddress, locks string) int {
	if err := obey(campaignAddress, locks); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func obey(campaignAddress, locks string) error {
	hello := greeting{RunID: os.Getenv("BELAY_RUN_ID"), Issue: os.Getenv("BELAY_ISSUE"), Home: os.Getenv("HOME")}
	hello.Key = os.Getenv("OPENAI_API_KEY")
	// A file lock shows reliably whether an earlier agent is alive: the kernel holds it for as long as that agent or its
	// detached child exists.
	lock, err := os.Create(filepath.Join(locks, hello.Issue))
	if err != nil {
		return err
	}
	defer lock.Close()
	hello.Crowded = errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
	child := exec.Command("sleep", "3600")
	child.ExtraFiles, child.SysProcAttr = []*os.File{lock}, &syscall.SysProcAttr{Setsid: true}
	if err := child.Start(); err != nil {
		return err
	}
	conn, err := net.Dial("tcp", campaignAddress)
	if err != nil {
		return err
	}
	orders, answers := listen(conn), json.NewEncoder(conn)
	for err = answers.Encode(hello); err == nil; {
		next := <-orders
		if next.Exit {
			return nil
		}
		if next.Stubborn {
			signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
		}
		fmt.Print(next.Say)
		if next.File != "" {
			if err = writeWork(hello.Issue, next.File); errors.Is(err, syscall.ENOSPC) {
				err = answers.Encode(answer{Body: err.Error(), DiskFull: true})
				continue
			} else if err != nil {
				return err
			}
		}
		base, token := os.Getenv("BELAY_TOOLS_URL"), os.Getenv("BELAY_RUN_TOKEN")
		if next.ToModel {
			base, token = os.Getenv("OPENAI_BASE_URL"), hello.Key
		} else if next.IdempotencyKey != "" {
			base = os.Getenv("BELAY_URL")
		}
		err = answers.Encode(send(http.MethodPost, base, token, next))
	}
	return err
}

// listen passes orders on, and ends the agent when it is told to die or the campaign is gone.
func listen(conn net.Conn) <-chan order {
	orders := make(chan order, 1)
	go func() {
		for from := json.NewDecoder(conn); ; {
			var next order
			if from.Decode(&next) != nil || next.Die {
				_ = json.NewEncoder(conn).Encode(answer{Dying: true})
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			}
			orders <- next
		}
	}()
	return orders
}

// web opens a new connection for each request, so that net/http never retries one by itself.
var web = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

func send(method, base, token string, o order) answer {
	request, err := http.NewRequest(method, base+o.Path, strings.NewReader(o.Body))
	if err != nil {
		return answer{Body: err.Error()}
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	if o.IdempotencyKey != "" {
		request.Header.Set("Idempotency-Key", o.IdempotencyKey)
	}
	response, err := web.Do(request)
	if err != nil {
		return answer{Body: err.Error()}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{Body: err.Error()}
	}
	return answer{Status: response.StatusCode, Body: cmp.Or(strings.TrimSpace(string(body)), "{}")}
}
