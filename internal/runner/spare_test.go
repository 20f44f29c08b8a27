package runner_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/belay/belay/internal/wire"
)

func TestASmallRepositoryGetsNoSpare(t *testing.T) {
	f := newFixture(t)
	f.run(f.start("true"), wire.Succeeded, "")
	f.shutDown()
	f.check(f.finished())
	if _, err := os.Stat(filepath.Join(f.home, "spares")); !os.IsNotExist(err) {
		t.Errorf("the folder of spares gives %v, want it missing", err)
	}
}

func TestASpareThatIsBeingMadeHoldsUpNeitherItsRunNorAStop(t *testing.T) {
	f := newFixture(t)
	f.spareFrom = 1
	f.shell(`mkdir bin; cat >bin/git <<-END
		#!/bin/sh
		case "\$PWD \$*" in */spares/*checkout-index*) touch stuck; exec sleep 3600;; esac
		exec $(command -v git) "\$@"
	END
	chmod +x bin/git`)
	f.putOnPath("bin")
	f.run(f.start("true"), wire.Succeeded, "")
	inSpare := func(name string) bool {
		found, _ := filepath.Glob(filepath.Join(f.home, "spares", "*", name))
		return len(found) > 0
	}
	// A spare's step can write only to its own folder, and sends no signal.
	for ticks := time.Tick(20 * time.Millisecond); !inSpare("files/stuck"); {
		<-ticks
	}
	f.shutDown()
	f.check(f.finished())
	f.equal(inSpare("ready.json"), false)
}
