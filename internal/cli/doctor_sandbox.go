package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/wire"
)

// appArmorAdvice has the profile that gives one program's user namespaces their capabilities on Ubuntu 24.04 and later.
const appArmorAdvice = `On Ubuntu, save this as /etc/apparmor.d/belay, run "sudo systemctl reload apparmor", and restart Belay:
  abi <abi/4.0>,
  include <tunables/global>
  profile belay "%s" flags=(unconfined) {
    userns,
  }
In a container, its seccomp profile must allow user namespaces, and /proc must not be masked.`

// appArmorPath escapes the characters that AppArmor reads as a pattern, or as the end of a quoted path.
var appArmorPath = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`, `^`, `\^`)

func checkSandbox(policy runner.SandboxPolicy) []finding {
	report := policy.Report()
	found := finding{Check: "sandbox", Verdict: verdictOK, Detail: "level " + string(report.Level)}
	var mends []string
	if gaps := report.Gaps(); gaps != "" {
		found.Verdict, found.Detail = verdictWarning, found.Detail+": this machine does not confine "+gaps
		if policy.Required {
			found.Verdict = verdictProblem
		}
	} else {
		found.Detail += ": files, processes, terminals, sockets and the network are confined"
	}
	if !report.UnixSockets {
		mends = append(mends, "Use Linux with Landlock: ABI 1 confines files, 4 ports, 6 signals and 9 Unix sockets.")
		if policy.MaxABI < proc.NewestABI {
			mends[0] += " Unset BELAY_LANDLOCK_ABI."
		}
	}
	if report.Level == wire.LevelLandlock {
		mends = append(mends, namespaceAdvice(policy.NamespaceRefusal()))
	}
	found.Mend = strings.Join(mends, "\n")
	if report.Level == wire.LevelNone {
		return []finding{found}
	}
	limits := policy.Limits
	return []finding{found, {
		Check: "limits", Verdict: verdictOK,
		Detail: "a run has " + limits.Describe(proc.Memory) + ", " + limits.Describe(proc.Processes) + " and " + limits.Describe(proc.TempSpace),
	}}
}

func namespaceAdvice(refusal error) string {
	cause := "Namespaces are refused here: " + refusal.Error() + "."
	if errors.Is(refusal, proc.ErrNamespacesOff) {
		cause = "BELAY_NAMESPACES turns namespaces off; unset it."
	}
	program, err := os.Executable()
	if err != nil {
		return cause
	}
	return cause + "\n" + fmt.Sprintf(appArmorAdvice, appArmorPath.Replace(program))
}
