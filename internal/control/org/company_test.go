package org

import (
	"testing"
)

func TestTheIssuePrefixComesFromTheCompanysName(t *testing.T) {
	for _, c := range []struct {
		name string
		try  int
		want string
	}{
		{"Example", 1, "EXAM"},
		{"Example", 2, "EXAM2"},
		{"Go", 1, "GO"},
		{"3 a.m. labs", 1, "AMLA"},
		{"123", 1, "TASK"},
		{"会社", 10, "TASK10"},
	} {
		if got := prefixFor(c.name, c.try); got != c.want {
			t.Errorf("prefixFor(%q, %d) = %q, want %q", c.name, c.try, got, c.want)
		}
	}
}
