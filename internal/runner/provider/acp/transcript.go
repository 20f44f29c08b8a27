package acp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/belay/belay/internal/runner/provider/stdio"
	"github.com/belay/belay/internal/wire"
)

// maxReplies bounds the memory of a transcript that the agent floods.
const maxReplies = 1 << 18

// transcript reads the token counts that Gemini records with each reply in its transcript files. The protocol reports
// them only at the end of a successful turn, which is too late to enforce a budget. A nil transcript counts nothing.
type transcript struct {
	dir, pattern string
	offsets      map[string]int64
	// counted holds the hashed id of each reply already counted, since Gemini appends a reply again whenever it changes.
	counted map[uint64]bool
	seed    maphash.Seed
	total   wire.Usage
	model   string
}

type recordedReply struct {
	ID     string `json:"id"`
	Model  string `json:"model"`
	Tokens *struct {
		Input, Cached, Output, Thoughts int64
	} `json:"tokens"`
}

func (t *transcript) skipHistory(threadID string) {
	if t != nil {
		t.pattern = "*/chats/session-*-" + threadID[:min(8, len(threadID))] + ".jsonl"
		t.offsets = map[string]int64{}
		t.counted = map[uint64]bool{}
		t.seed = maphash.MakeSeed()
		t.read()
		t.total = wire.Usage{}
	}
}

// read reads the new lines and returns the run's total so far. Read errors are ignored, since the protocol also reports
// usage at the end of the turn.
func (t *transcript) read() (total wire.Usage, model string) {
	if t == nil {
		return wire.Usage{}, ""
	}
	if root, err := os.OpenRoot(t.dir); err == nil {
		defer root.Close()
		paths, _ := fs.Glob(root.FS(), t.pattern)
		for _, path := range paths {
			t.readFile(root, path)
		}
	}
	return t.total, t.model
}

func (t *transcript) readFile(root *os.Root, path string) {
	// The agent could have put a named pipe there.
	file, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() <= t.offsets[path] {
		return
	}
	start := t.offsets[path]
	rest := io.NewSectionReader(file, start, info.Size()-start)
	for lines := bufio.NewReader(rest); ; {
		line, _, err := stdio.ReadLine(lines)
		if err != nil {
			return
		}
		consumed, _ := rest.Seek(0, io.SeekCurrent)
		t.offsets[path] = start + consumed - int64(lines.Buffered())
		var reply recordedReply
		if bytes.Contains(line, []byte(`"tokens":{`)) && json.Unmarshal(line, &reply) == nil && reply.Tokens != nil {
			t.count(reply)
		}
	}
}

func (t *transcript) count(reply recordedReply) {
	id, tokens := maphash.String(t.seed, reply.ID), reply.Tokens
	if t.counted[id] || len(t.counted) >= maxReplies {
		return
	}
	t.counted[id] = true
	t.model = reply.Model
	usage := wire.Usage{
		InputTokens: tokens.Input, CachedInputTokens: tokens.Cached,
		OutputTokens: tokens.Output + tokens.Thoughts, ReasoningTokens: tokens.Thoughts,
	}
	t.total = t.total.Max(t.total.Plus(usage))
}
