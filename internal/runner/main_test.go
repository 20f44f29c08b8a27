package runner_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "belay" {
		if err := callTool(os.Args[1], os.Args[2]); err != nil {
			fmt.Println(err)
			syscall.Exit(1)
		}
		syscall.Exit(0)
	}
	os.Exit(m.Run())
}

// callTool is what this binary does as the belay on a run's PATH: it prints the endpoint's status and answer.
func callTool(name, body string) error {
	request, err := http.NewRequest(http.MethodPost, os.Getenv("BELAY_TOOLS_URL")+"/tools/"+name, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+os.Getenv("BELAY_RUN_TOKEN"))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	fmt.Print(response.StatusCode, " ")
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}
