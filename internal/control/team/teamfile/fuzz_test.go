package teamfile

import (
	"bytes"
	"testing"
)

func FuzzATeamFileOrALockIsReadOrRefused(f *testing.F) {
	f.Add([]byte("version: 1\ncompany: {name: Acme}\nsecrets: [KEY]\nprojects: [{name: App, repository: .}]\n" +
		"agents:\n- &a {name: Ada, command: [sh], env: {A: {secret: KEY}}, skills: [knots]}\n- <<: *a\n  name: Bo\n  reportsTo: Ada\n"))
	f.Add([]byte("version: 1\nskills:\n- {name: knots, digest: d, version: '1'}\nconnectors: [{name: b}, {name: a}]\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if document := Parse("belay.yaml", data); document.Err() == nil && document.Version != Version {
			t.Errorf("the version %d was accepted", document.Version)
		}
		lock, err := ParseLock("belay.lock", data)
		if err != nil {
			return
		}
		written, err := lock.Text()
		if err != nil {
			t.Fatal(err)
		}
		read, err := ParseLock("belay.lock", written)
		if again, _ := read.Text(); err != nil || !bytes.Equal(again, written) {
			t.Errorf("the lock\n%s\nis read back as\n%s\n%v", written, again, err)
		}
	})
}
