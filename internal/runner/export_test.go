package runner

import "time"

// SetReplyPatience shortens the wait for a hub that does not answer during a shutdown.
func (r *Runner) SetReplyPatience(patience time.Duration) { r.timeouts.reply = patience }
