package testenv

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The account that the emulator of Twilio starts with.
const (
	TwilioAccountSID = "AC00000000000000000000000000000000"
	TwilioAuthToken  = "twilio_test_auth_token"
	TwilioNumber     = "+15551234567"
)

// twilioEmulator prints its URL, and exits when its stdin is closed.
const twilioEmulator = `
import { createEmulator } from "emulate";
const emulator = await createEmulator({ service: "twilio", port: 0, hostname: "127.0.0.1" });
console.log(emulator.url);
process.stdin.on("end", () => process.exit()).resume();
`

// Twilio runs the npm package emulate's Twilio on loopback until the test ends, and returns its base URL.
func Twilio(t testing.TB) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), Node(t), "--input-type=module", "--eval", twilioEmulator)
	command.Dir, command.Stderr = filepath.Join(moduleRoot(), ".tools", "forges"), os.Stderr
	if _, err := os.Stat(filepath.Join(command.Dir, "node_modules", "emulate")); err != nil {
		missing(t, "emulate is not installed: run `.ci/install forge-mocks`")
	}
	if _, err := command.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	output, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Wait() }) // the test's context has killed it
	address, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatalf("emulate did not start: %v", err)
	}
	return strings.TrimSpace(address)
}
