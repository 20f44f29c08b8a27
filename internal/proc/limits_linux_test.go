package proc_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/testenv"
)

func TestATreeThatMeetsALimitSaysWhich(t *testing.T) {
	testenv.Slow(t) // the watchdog looks once a second
	self, err := os.Executable()
	check(t, err)
	for name, test := range map[string]struct {
		script, mention string
		met             proc.Resource
	}{
		"processes":  {`i=0; while [ $i -lt 120 ]; do sleep 1000 & i=$((i+1)); done; wait`, "limit of 50 processes", proc.Processes},
		"temp space": {`trap 'exit 0' TERM; head -c 3000000 /dev/zero >"$2/big"; sleep 1000 & wait`, "limit of 2.0 MiB", proc.TempSpace},
		"a deleted temp file": {
			`trap 'exit 0' TERM; exec 3>"$2/big"; rm "$2/big"; head -c 3000000 /dev/zero >&3; sleep 1000 & wait`, "limit of 2.0 MiB", proc.TempSpace,
		},
		"memory": {`exec "$1"`, "memory limit of 150 MiB (BELAY_MEMORY_LIMIT)", proc.Memory},
		// Only the process that took the memory is killed.
		"memory, in a child": {`"$1"; exit 0`, "", proc.Memory},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachLevel(t, func(t *testing.T, sandbox proc.Sandbox) {
				sandbox.Temp, sandbox.Limits = t.TempDir(), proc.Limits{MemoryBytes: 150 << 20, Processes: 50, TempBytes: 2 << 20}
				var met []proc.Resource
				spec := shell(test.script, self, sandbox.Temp)
				spec.Env, spec.Sandbox = append(spec.Env, roleVariable+"=hog"), sandbox.With([]string{self, "/dev/zero"}, nil)
				spec.OnLimit = func(resource proc.Resource) { met = append(met, resource) }
				out, err := output(t, spec)
				exit, failed := errors.AsType[*proc.ExitError](err)
				named := failed && test.mention != "" && strings.Contains(exit.Error(), test.mention)
				if !slices.Equal(met, []proc.Resource{test.met}) || !named && (err != nil || test.mention != "") {
					t.Errorf("met %v and got %v, want %q: %s", met, err, test.mention, out)
				}
			})
		})
	}
}
