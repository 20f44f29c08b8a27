package forgetest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	giteaAdmin    = "forgetest"
	giteaPassword = "forgetest-password"
	giteaStartup  = time.Minute
)

// Immediate queues do their work before a request returns. The one that tests for conflicts would deadlock if it were immediate.
const giteaConfig = `WORK_PATH = %[1]s
RUN_USER = %[2]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[3]d
ROOT_URL = http://127.0.0.1:%[3]d/
PUBLIC_URL_DETECTION = auto
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
SUCCESSFUL_TOKENS_CACHE_SIZE = 1000
[oauth2]
ENABLED = false
[queue]
TYPE = immediate
[queue.pr_patch_checker]
TYPE = channel
BATCH_LENGTH = 1
[indexer]
ISSUE_INDEXER_TYPE = db
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[webhook]
ALLOWED_HOST_LIST = loopback
[git.config]
core.fsync = none
core.hooksPath = %[1]s/hooks
receive.autogc = false
maintenance.auto = false
[log]
LEVEL = warn
logger.router.MODE =
`

// giteaScript ends Gitea and removes its folder when its input is closed, as happens however the test process ends.
// Its two hooks do what Gitea's own do in a push, with far fewer processes. They have nothing to do in a push of
// its own, during which it holds its whole database locked.
const giteaScript = `exec 3<&0
mkdir hooks
for hook in pre-receive post-receive; do
	printf '#!/bin/sh\n[ "$GITEA_INTERNAL_PUSH" = true ] || exec "%s/gitea" hook %s\n' "$PWD" $hook >hooks/$hook
	chmod +x hooks/$hook
done
if ./gitea migrate && ./gitea admin user create --admin --username "$1" --password "$2" --email "$1@example.com" \
	--must-change-password=false; then
	./gitea web &
	server=$!
	{ read -r _ <&3; kill -9 $server; } &
	wait $server
fi
rm -rf "$PWD" || { sleep 1; rm -rf "$PWD"; }
`

// sharedGitea is the process's one Gitea.
var sharedGitea struct {
	once sync.Once
	url  string
	err  error
	// database is the path of its SQLite file.
	database string
	// lifeline is the script's input. It is kept here, since the garbage collector would close it.
	lifeline io.Closer
}

func giteaURL(program string) (string, error) {
	sharedGitea.once.Do(func() {
		// Gitea cannot pick a free port itself, and another process may take the one that was picked for it.
		for range 3 {
			if sharedGitea.url, sharedGitea.err = startGitea(program); sharedGitea.err == nil {
				return
			}
		}
	})
	return sharedGitea.url, sharedGitea.err
}

func startGitea(program string) (string, error) {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	address := probe.Addr().(*net.TCPAddr)
	probe.Close()
	script, log, err := giteaCommand(program, address.Port)
	if err != nil {
		return "", err
	}
	defer log.Close()
	if sharedGitea.lifeline, err = script.StdinPipe(); err == nil {
		err = script.Start()
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(script.Dir))
	}
	ended := make(chan error, 1)
	go func() { ended <- script.Wait() }()
	url := "http://" + address.String()
	for timeout := time.After(giteaStartup); !isGiteaUp(url); {
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-ended:
		case <-timeout:
			sharedGitea.lifeline.Close()
		}
		printed, _ := io.ReadAll(io.NewSectionReader(log, 0, 1<<20))
		return "", fmt.Errorf("cannot start Gitea:\n%s", printed)
	}
	sharedGitea.database = filepath.Join(script.Dir, "data", "gitea.db")
	return url, nil
}

func isGiteaUp(url string) bool {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get(url + "/api/v1/users/" + giteaAdmin)
	if err != nil {
		return false
	}
	response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// giteaCommand prepares a folder with the program and its settings, and the script that runs there.
func giteaCommand(program string, port int) (_ *exec.Cmd, log *os.File, err error) {
	script := exec.Command("sh", "-c", giteaScript, "sh", giteaAdmin, giteaPassword)
	// In a session of its own, the script outlives a Ctrl-C for long enough to clean up.
	script.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	account, err := user.Current()
	parent := ""
	if os.Geteuid() == 0 {
		// Gitea refuses to run as root, and root's own temporary folder may be closed to others.
		account, err = user.Lookup("nobody")
		parent = "/tmp"
	}
	if err != nil {
		return nil, nil, err
	}
	dir, err := os.MkdirTemp(parent, "belay-gitea-")
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			os.RemoveAll(dir)
		}
	}()
	config := filepath.Join(dir, "custom", "conf", "app.ini")
	if err := os.MkdirAll(filepath.Dir(config), 0o700); err != nil {
		return nil, nil, err
	}
	if err := os.WriteFile(config, fmt.Appendf(nil, giteaConfig, dir, account.Username, port), 0o600); err != nil {
		return nil, nil, err
	}
	if err := linkOrCopy(program, filepath.Join(dir, "gitea")); err != nil {
		return nil, nil, err
	}
	if os.Geteuid() == 0 {
		uid, _ := strconv.Atoi(account.Uid) // both are numbers on Unix
		gid, _ := strconv.Atoi(account.Gid)
		script.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		for path := config; path != parent; path = filepath.Dir(path) {
			if err := os.Chown(path, uid, gid); err != nil {
				return nil, nil, err
			}
		}
	}
	if log, err = os.Create(filepath.Join(dir, "output")); err != nil {
		return nil, nil, err
	}
	script.Dir, script.Stdout, script.Stderr = dir, log, log
	script.Env = []string{"HOME=" + dir, "USER=" + account.Username, "PATH=" + os.Getenv("PATH"), "GOGC=400"}
	return script, log, nil
}

// linkOrCopy brings the program to where another user can reach it, which git's hooks need too.
func linkOrCopy(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	if output, err := exec.Command("install", "-m", "755", from, to).CombinedOutput(); err != nil {
		return fmt.Errorf("copy %s: %w: %s", from, err, output)
	}
	return nil
}
